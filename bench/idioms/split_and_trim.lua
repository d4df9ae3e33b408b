-- Lines that are split with gmatch and trimmed with match.
local line, count = " sword , 12 , iron,  rare ,3.5 ", 0
for _ = 1, 120000 do
  for field in line:gmatch "[^,]+" do count = count + #field:match "^%s*(.-)%s*$" end
end
print(count)
