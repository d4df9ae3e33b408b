-- A stack that is pushed and popped with the length operator.
local stack, sum = {}, 0
for _ = 1, 60000 do
  for i = 1, 50 do stack[#stack + 1] = i end
  while #stack > 0 do sum = sum + stack[#stack] stack[#stack] = nil end
end
print(sum)
