-- The `coroutine` library.
local support = require "support"
local same, fails = support.same, support.fails
local main, is_main = coroutine.running()
assert(is_main and not coroutine.isyieldable() and coroutine.status(main) == "running")
fails("attempt to yield from outside a coroutine", coroutine.yield)
fails("cannot close a running coroutine", coroutine.close, main)
fails("function expected, got number", coroutine.create, 1)
fails("expected, got table", coroutine.status, {})

local co
co = coroutine.create(function(...)
  same("running normal true", coroutine.status(co), coroutine.status(main), coroutine.isyieldable())
  assert(coroutine.running() == co and not select(2, coroutine.running()) and not coroutine.isyieldable(main))
  same("false cannot resume non-suspended coroutine", coroutine.resume(co))
  fails("cannot close a normal coroutine", coroutine.close, main)
  return coroutine.yield(coroutine.yield(...))
end)
assert(coroutine.status(co) == "suspended")
same("true 1 nil", coroutine.resume(co, 1, nil))
same("true", coroutine.resume(co))
same("true a b", coroutine.resume(co, "a", "b"))
assert(coroutine.status(co) == "dead")
same("false cannot resume dead coroutine", coroutine.resume(co))
same("true", coroutine.close(co))

co = coroutine.create(error)
same("true dead", coroutine.close(co), coroutine.status(co))

local payload = {}
co = coroutine.create(error)
assert(select(2, coroutine.resume(co, payload)) == payload and coroutine.status(co) == "dead")
assert(select(2, coroutine.close(co)) == payload)
same("true", coroutine.close(co))

local echo = coroutine.wrap(coroutine.yield)
same("1 2", echo(1, 2))
same("3", echo(3))
fails("cannot resume dead coroutine", echo)

local function chain(depth)
  return coroutine.wrap(function()
    if depth == 0 then for i = 1, 3 do coroutine.yield(i) end return end
    for value in chain(depth - 1) do coroutine.yield(value + 1) end
  end)
end
local source = chain(20)
same("21 22 23", source(), source(), (source()))

fails("attempt to yield across a C-call boundary", coroutine.wrap(function()
  table.sort({ 1, 2 }, function()
    assert(not coroutine.isyieldable())
    coroutine.yield()
  end)
end))
