-- only: 64-bit. The math library keeps integers and floats apart as Lua does.
local support = require "support"
local fails, list = support.fails, support.list

local min, max, huge = math.mininteger, math.maxinteger, math.huge
assert(list(math.floor(-1.5), math.ceil(-1.5), math.floor(max), math.ceil("2.1"), math.ceil(-0.5)) == "-2,-1,9223372036854775807,3,0")
assert(list(math.floor(1e100), math.ceil(-huge)) == "1e+100,-inf" and math.type(math.floor(2 ^ 63)) == "float")
assert(list(math.abs(-3), math.abs(-0.0), math.abs("-3")) == "3,0.0,3.0" and math.abs(min) == min)
assert(list(math.fmod(-7, 3), math.fmod(7, -3), math.fmod(7.5, 2), math.fmod(min, -1), math.fmod(1, huge)) == "-1,1,1.5,0,1.0")
assert(list(math.modf(5)) == "5,0.0" and list(math.modf(-huge)) == "-inf,0.0")
local whole, fraction = math.modf(-2.25)
assert(whole == -2 and fraction == -0.25)
fails("(zero)", math.fmod, 1, 0)
fails("number expected, got table", math.floor, {})

assert(list(math.max(1, 2.5, 2), math.min(3, 1, 1.0), math.max(2.0, 2), math.min(7)) == "2.5,1,2.0,7")
assert(math.type(math.max(max, 2 ^ 63)) == "float" and math.min(2 ^ 63, max) == max)
fails("value expected", math.max)
fails("attempt to compare", math.min, 1, {})

assert(list(math.tointeger(3.0), math.tointeger(3.5), math.tointeger({}), math.tointeger(2 ^ 63)) == "3,nil,nil,nil")
assert(list(math.type(1), math.type(1.0), math.type("1")) == "integer,float,nil")
assert(math.ult(1, -1) and not math.ult(-1, 1) and not math.ult(2, 2))
fails("value expected", math.type)

local function near(a, b) assert(math.abs(a - b) < 1e-12, a) end
near(math.sin(math.pi / 6), 0.5)
near(math.cos(math.pi / 3), 0.5)
near(math.tan(math.atan(2)), 2)
near(math.asin(1) + math.acos(0), math.pi)
near(math.atan(1, -1), math.rad(135))
near(math.deg(math.atan2(-1, 0)), -90)
near(math.log(math.exp(2)), 2)
near(math.log(81, 3), 4)
near(math.sinh(1) / math.cosh(1), math.tanh(1))
near(math.sinh(1) + math.cosh(1), math.exp(1))
assert(math.log(2 ^ 29, 2) == 29 and math.log(1000, 10) == 3 and math.log10(1000) == 3)
assert(list(math.sqrt(16), math.pow(2, 10), math.ldexp(3, 4), math.ldexp(1, -2000), math.ldexp(1, 2000)) == "4.0,1024.0,48.0,0.0,inf")
assert(list(math.frexp(-48)) == "-0.75,6" and list(math.frexp(0)) == "0.0,0" and list(math.frexp(5e-324)) == "0.5,-1073")
