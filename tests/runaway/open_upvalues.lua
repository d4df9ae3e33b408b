local function dive(n, outer)
  local function keep() return n end
  if n > 0 then return dive(n - 1, keep) + 1 end
  while true do outer(function() return n, outer end) end
end
dive(1e5)
