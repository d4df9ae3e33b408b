local closer = setmetatable({}, { __close = function() error(("x"):rep(1e4)) end })
local function dive(n) local _ <close> = closer if n > 0 then dive(n - 1) else coroutine.yield() end end
while true do
  local co = coroutine.create(dive)
  coroutine.resume(co, 1e5)
  coroutine.close(co)
end
