local echo = coroutine.wrap(function(...) while true do coroutine.yield(...) end end)
echo(table.unpack({}, 1, 2e5))
while true do echo() end
