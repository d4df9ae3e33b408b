-- Cells under keys such as "3,4".
local cells, count = {}, 0
for i = 1, 600000 do
  local key = i % 97 .. "," .. i % 89
  cells[key] = (cells[key] or 0) + 1
  count = count + cells[key]
end
print(count)
