-- One key of a small table that is set and cleared without end.
local down, keys, count = { up = true }, { "left", "right", "jump" }, 0
for i = 1, 4000000 do
  local key = keys[i % 3 + 1]
  if down[key] then down[key], count = nil, count + 1 else down[key] = true end
end
print(count)
