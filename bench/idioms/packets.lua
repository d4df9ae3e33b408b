-- Messages made by string.pack and read by string.unpack.
local sum = 0
for i = 1, 600000 do
  local id, x, name = string.unpack("<I4fs1", string.pack("<I4fs1", i, 0.5, "orc"))
  sum = sum + id + x + #name
end
print(sum)
