-- A saved state that is copied table by table.
local function copy(value)
  if type(value) ~= "table" then return value end
  local result = {}
  for key, inner in pairs(value) do result[key] = copy(inner) end
  return setmetatable(result, getmetatable(value))
end
local state = { units = {} }
for i = 1, 100 do state.units[i] = { id = i, at = { x = i, y = 2 }, items = { "a", "b", "c" }, hp = 5 } end
for _ = 1, 1500 do state = copy(state) end
print(#state.units)
