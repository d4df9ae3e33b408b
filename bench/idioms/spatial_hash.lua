-- Cells under packed integer keys, made anew each frame.
local count = 0
for frame = 1, 300 do
  local cells = {}
  for unit = 1, 2000 do
    local key = ((unit * 37 + frame) % 61) * 65536 + unit * 11 % 53
    local cell = cells[key]
    if not cell then cell = {} cells[key] = cell count = count + 1 end
    cell[#cell + 1] = unit
  end
end
print(count)
