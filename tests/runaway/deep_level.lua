local function descend(depth)
  if depth > 0 then return descend(depth - 1) + 1 end
  while true do pcall(error, "deep", 1e9) end
end
descend(1e5)
