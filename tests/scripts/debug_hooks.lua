-- only: O0
-- Hooks see calls, returns, lines and instruction counts.
local same = require("support").same
local events
local function record(event, line)
  if debug.getinfo(2, "S").source == "=traced" then events[#events + 1] = line or event end
end
local function trace(mask, source)
  local chunk = load(source, "=traced")
  events = {}
  debug.sethook(record, mask)
  chunk()
  debug.sethook()
  return table.concat(events, ",")
end

same("1,2,5", trace("l", "local a = tonumber('1')\nif a == 2 then\n  a = 3\nend\nreturn a"))
same("1,2,1,2,1,3", trace("l", "for i = 1, 2 do\n  local x = i\nend"))
same("call,call,return,tail call,return", trace("cr", "local function f() end\nf()\nreturn f()"))

same("nil", debug.gethook())
debug.sethook(type, "lrc", 1000)
local hook, mask, count = debug.gethook()
debug.sethook()
assert(hook == type and mask == "crl" and count == 1000)
assert(getmetatable(debug.getregistry()._HOOKKEY).__mode == "k")

-- A hook belongs to one coroutine, and can stop an endless loop there.
local co = coroutine.create(function() while true do end end)
debug.sethook(co, function(event) error(event, 0) end, "", 100)
assert(debug.gethook() == nil and debug.gethook(co))
same("false count", coroutine.resume(co))

-- A hook set in the middle of a hot loop takes effect there.
local lines = 0
for pass = 1, 200 do
  if pass == 191 then debug.sethook(function() lines = lines + 1 end, "l") end
end
debug.sethook()
assert(lines >= 18 and lines <= 22, lines)

local function double(n) return n * 2, "extra" end
local transferred = {}
debug.sethook(function()
  local info = debug.getinfo(2, "fr")
  if info.func ~= double then return end
  for i = 0, info.ntransfer - 1 do
    transferred[#transferred + 1] = select(2, debug.getlocal(2, info.ftransfer + i))
  end
end, "cr")
double(4)
debug.sethook()
same("4 8 extra", table.unpack(transferred))
