-- A list that grows and shrinks at both ends.
local deque, first, last, sum = {}, 0, -1, 0
for i = 1, 2500000 do
  if i % 3 == 0 then first = first - 1 deque[first] = i else last = last + 1 deque[last] = i end
  if last - first > 50 then
    if i % 2 == 0 then sum = sum + deque[first] deque[first] = nil first = first + 1 else sum = sum + deque[last] deque[last] = nil last = last - 1 end
  end
end
print(sum)
