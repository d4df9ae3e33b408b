local function spin()
  local _ <close> = setmetatable({}, { __close = spin })
  while true do end
end
spin()
