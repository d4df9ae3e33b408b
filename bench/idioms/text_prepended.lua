-- A text that grows at its front.
local total = 0
for _ = 1, 400 do
  local text = ""
  for _ = 1, 2000 do text = "ab" .. text end
  total = total + #text
end
print(total)
