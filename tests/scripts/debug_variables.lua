-- only: O0
-- Locals, upvalues, metatables and the registry through the `debug` library.
local support = require "support"
local same, fails = support.same, support.fails
local function inspect(a, b, ...)
  do local gone = 0 end
  local c = 3
  same("a 1", debug.getlocal(1, 1))
  same("c 3", debug.getlocal(1, 3))
  same("(vararg) extra", debug.getlocal(1, -1))
  same("nil nil", debug.getlocal(1, -2), debug.getlocal(1, 100))
  same("b (vararg) nil", debug.setlocal(1, 2, "set"), debug.setlocal(1, -1, "too"), debug.setlocal(1, 100, 0))
  return b, ...
end
same("set too", inspect(1, 2, "extra"))
same("a b nil nil", debug.getlocal(inspect, 1), debug.getlocal(inspect, 2), debug.getlocal(inspect, 3),
  debug.getlocal(print, 1))
fails("level out of range", debug.getlocal, 100, 1)
fails("level out of range", debug.setlocal, -1, 1, 0)

local co = coroutine.create(function(x) coroutine.yield() return x end)
coroutine.resume(co, 1)
same("x 1", debug.getlocal(co, 1, 1))
debug.setlocal(co, 1, 1, 2)
same("true 2", coroutine.resume(co))

local first, second = 1, 2
local function get_first() return first end
local function get_both() return first, second end
same("second 2", debug.getupvalue(get_both, 2))
same("", debug.getupvalue(get_both, 3))
same("", debug.setupvalue(get_both, 0, 0))
same("first", debug.setupvalue(get_first, 1, 10))
assert(first == 10 and debug.upvalueid(get_first, 1) == debug.upvalueid(get_both, 1))
assert(debug.upvalueid(get_first, 1) ~= debug.upvalueid(get_both, 2) and debug.upvalueid(get_first, 2) == nil)
debug.upvaluejoin(get_first, 1, get_both, 2)
second = 20
assert(get_first() == 20 and first == 10)
fails("invalid upvalue index", debug.upvaluejoin, get_first, 1, get_both, 3)
fails("Lua function expected", debug.upvaluejoin, require, 1, get_both, 1)
same("(no name) nil", debug.getupvalue(load(string.dump(get_both, true)), 2))

local meta = { __metatable = "hidden" }
local locked = setmetatable({}, meta)
assert(debug.getmetatable(locked) == meta and getmetatable(debug.setmetatable(locked, nil)) == nil)
same("nil nil nil", debug.getuservalue(1), debug.getuservalue(io.stdin), debug.setuservalue(io.stdin, 1))

local registry = debug.getregistry()
assert(registry._LOADED == package.loaded and registry[1] == coroutine.running() and registry[2] == _G)
