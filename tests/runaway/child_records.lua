record Base { size: int }
local children = {}
for i = 1, 2e4 do
  record Child : Base { more: int }
  children[i] = Child
end
while true do Base.key = true; Base.key = nil end
