-- A coroutine for each short task.
local sum = 0
local function task(n) coroutine.yield(n) return n end
for i = 1, 300000 do
  local thread = coroutine.create(task)
  sum = sum + select(2, coroutine.resume(thread, i)) + select(2, coroutine.resume(thread))
end
print(sum)
