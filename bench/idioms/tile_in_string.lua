-- A map in one string, in which one tile is replaced at a time.
local map = ("."):rep(4096)
for i = 1, 300000 do
  local at = i * 37 % 4096 + 1
  map = map:sub(1, at - 1) .. (i % 2 == 0 and "#" or ".") .. map:sub(at + 1)
end
print(select(2, map:gsub("#", "")))
