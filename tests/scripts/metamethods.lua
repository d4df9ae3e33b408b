-- Each metamethod gets its operands in source order.
local support = require "support"
local same, fails = support.same, support.fails
local meta = { __tostring = function() return "o" end }
local o, other = setmetatable({}, meta), setmetatable({}, meta)

local binary = { add = "+", sub = "-", mul = "*", div = "/", mod = "%", pow = "^", idiv = "//", band = "&",
  bor = "|", bxor = "~", shl = "<<", shr = ">>", concat = ".." }
for name, symbol in pairs(binary) do
  meta["__" .. name] = function(a, b) return tostring(a) .. name .. tostring(b), "dropped" end
  local chunk = load((("local o, n = ... return o # 1, 1 # o, o # 2.5, 's' # o, n # o, o # o"):gsub("#", { ["#"] = symbol })))
  same((("o#1 1#o o#2.5 s#o 3#o o#o"):gsub("#", name)), chunk(o, 3))
end
assert("a" .. "b" .. o .. "c" .. "d" == "aboconcatcd")

meta.__unm, meta.__bnot, meta.__len = function() return "unm" end, function() return "bnot" end, function() return "len" end
same("unm bnot len", -o, ~o, #o)

local last
local function comparison(name)
  return function(a, b)
    last = tostring(a) .. name .. tostring(b)
    return 0
  end
end
meta.__lt, meta.__le, meta.__eq = comparison "<", comparison "<=", comparison "=="
assert((o < 1) == true and last == "o<1" and o > 1 and last == "1<o")
assert(2.5 <= o and last == "2.5<=o" and "s" >= o and last == "o<=s")
assert((o == other) == true and last == "o==o" and not (o ~= other) and {} == o)
last = nil
assert(o == o and o ~= 1 and last == nil)

meta.__call = function(...) return ... end
same("o 1 nil", o(1, nil))
same("true o o 1", pcall(setmetatable({}, { __call = o, __tostring = meta.__tostring }), 1))

local store = {}
local proxy = setmetatable({ own = false }, {
  __index = setmetatable({}, { __index = function(_, key) return key, "dropped" end }),
  __newindex = store,
})
same("false name 1", proxy.own, proxy.name, proxy[1])
proxy.own, proxy.new, proxy[1] = nil, 1, 2
proxy.own = 3
same("3 1 2 nil", store.own, store.new, store[1], next(proxy))

local loop = {}
setmetatable(loop, { __index = loop, __newindex = loop })
fails("'__index' chain too long", function() return loop.x end)
fails("'__newindex' chain too long", function() loop.x = 1 end)

same("1 2 3", pairs(setmetatable({}, { __pairs = function() return 1, 2, 3, 4 end })))
same("1 nil nil", pairs(setmetatable({}, { __pairs = function() return 1 end })))
local sum = 0
for _, v in ipairs(setmetatable({}, { __index = { 10, 20 } })) do sum = sum + v end
assert(sum == 30)

local locked = setmetatable({}, { __metatable = false })
assert(getmetatable(locked) == false and getmetatable(1) == nil and getmetatable("").__index == string)
fails("cannot change a protected metatable", setmetatable, locked, nil)
fails("nil or table expected, got no value", setmetatable, {})
fails("'__tostring' must return a string", tostring, setmetatable({}, { __tostring = function() end }))
local named = setmetatable({}, { __name = "Ship" })
assert(tostring(named):find("^Ship: "))
fails("arithmetic on a Ship value", function() return named + 1 end)

debug.setmetatable(1, { __index = math, __call = function(n) return n * 2 end })
same("3 6", (-3):abs(), (3)())
debug.setmetatable(1, nil)
fails("attempt to index a number value", function() return (1).abs end)
