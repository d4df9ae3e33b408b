-- The trusted side. It gives the secret, the function that leaves the secret all over the stack, the
-- ways to call a mutant, and values for its arguments.
local report = ...
dofile, loadfile, warn, debug.debug = nil

local events = {}
for name in ("index newindex call add sub mul div unm len concat lt le close"):gmatch "%a+" do
  events["__" .. name] = report
end
local secret, copies = setmetatable({}, events), {}
for i = 1, 120 do copies[i] = secret end
local unpack, sethook, wrap = table.unpack, debug.sethook, coroutine.wrap
local function soil() unpack(copies) end

local ways = {
  function(f, ...) soil() return f(...) end,
  function(f, ...) return wrap(function(...) soil() return f(...) end)(...) end,
  function(f, ...) return wrap(function(...) sethook(soil, "clr", 50) return f(...) end)(...) end,
}
return secret, ways, { 3, 2.5, "text", false, { 1, 2, x = 3 }, vec3(1), Unit {}, function(...) return ... end }
