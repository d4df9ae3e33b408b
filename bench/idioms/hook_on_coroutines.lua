-- Scripts that each run in a coroutine under a count hook.
local threads, turns = {}, 0
for i = 1, 20 do
  threads[i] = coroutine.create(function() while true do for _ = 1, 20 do turns = turns + 1 end coroutine.yield() end end)
  debug.sethook(threads[i], function() end, "", 10000)
end
for _ = 1, 25000 do for i = 1, 20 do coroutine.resume(threads[i]) end end
print(turns)
