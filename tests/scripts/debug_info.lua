-- only: O0
-- `debug.getinfo` and `debug.traceback`.
local support = require "support"
local same, fails = support.same, support.fails
local sample = load("local up\nreturn function(a, b)\n  up = a\n\n  return b\nend", "@dir/sample.lua")
local info = debug.getinfo(sample())
same("Lua @dir/sample.lua dir/sample.lua 2 6", info.what, info.source, info.short_src, info.linedefined,
  info.lastlinedefined)
same("-1 1 2 false nil  false nil", info.currentline, info.nups, info.nparams, info.isvararg, info.name,
  info.namewhat, info.istailcall, info.activelines)
local lines = debug.getinfo(sample(), "L").activelines
same("nil true nil true true", lines[2], lines[3], lines[4], lines[5], lines[6])
info = debug.getinfo(sample, "Su")
same("main true nil", info.what, info.isvararg, info.func)
info = debug.getinfo(print, "SufL")
same("C =[C] [C] -1 0 true nil", info.what, info.source, info.short_src, info.linedefined, info.nups, info.isvararg,
  info.activelines)
assert(info.func == print and debug.getinfo(0, "f").func == debug.getinfo)
same("nil nil", debug.getinfo(1000), debug.getinfo(-1))
fails("invalid option", debug.getinfo, 1, "X")
fails("invalid option '>'", debug.getinfo, 1, ">f")
assert(load("\n\nlocal info = debug.getinfo(1, 'l'); return info.currentline")() == 3)

local function who()
  local caller = debug.getinfo(1, "nt")
  return caller.namewhat .. ":" .. tostring(caller.name) .. ":" .. tostring(caller.istailcall)
end
local object = setmetatable({ member = who }, { __add = who })
same("local:who:false field:member:false method:member:false metamethod:add:false :nil:true", who(),
  object.member(), object:member(), object + 1, (function() return who() end)())

local co = coroutine.create(load("local function inner()\n  coroutine.yield()\nend\ninner()", "=script"))
coroutine.resume(co)
same("2 4 nil", debug.getinfo(co, 1).currentline, debug.getinfo(co, 2).currentline, debug.getinfo(co, 3))
same("note\nstack traceback:\n\t[C]: in function 'coroutine.yield'\n\tscript:2: in local 'inner'\n\z
  \tscript:4: in main chunk", debug.traceback(co, "note"))
same("stack traceback:\n\tscript:4: in main chunk", debug.traceback(co, nil, 2))
same("1\nstack traceback:", debug.traceback(1, 1000))
assert(debug.traceback(object) == object and not debug.traceback():find("'debug.traceback'"))
