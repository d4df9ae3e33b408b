local piece = (" "):rep(5e6)
local function nest()
  local is_first = true
  assert(load(function()
    if not is_first then nest() end
    is_first = false
    return piece
  end))
end
nest()
