-- A few sprites that are sorted by depth each frame.
local sprites, sum = {}, 0
for i = 1, 8 do sprites[i] = { depth = i } end
local function nearer(a, b) return a.depth < b.depth end
for frame = 1, 150000 do
  sprites[frame % 8 + 1].depth = frame * 37 % 100003
  table.sort(sprites, nearer)
  sum = sum + sprites[1].depth
end
print(sum)
