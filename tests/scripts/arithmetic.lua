-- only: 64-bit. Integer and float rules, with operands in registers and as constants.
local support = require "support"
local same, fails = support.same, support.fails
local max, min = math.maxinteger, math.mininteger

local function all(a, b) return a + b, a - b, a * b, a / b, a // b, a % b, a ^ b end
same("9 5 14 3.5 3 1 49.0", all(7, 2))
same("-5 -9 -14 -3.5 -4 1 49.0", all(-7, 2))
same("9.0 5.0 14.0 3.5 3.0 1.0 49.0", all(7.0, 2))
same("6.0 8.0 -7.0 -7.0 -7.0 0.0 0.14285714285714", all(7, -1.0))
same("9 5 14 3.5 3 1 49.0", 7 + 2, 7 - 2, 7 * 2, 7 / 2, 7 // 2, 7 % 2, 7 ^ 2)

local function by_constants(a) return a // 4, a % 4, a // -4, a % -4, 4 - a, 2 * a, a / 2 end
same("-2 3 1 -1 9 -10 -2.5", by_constants(-5))
same("1.0 1.5 -2.0 -2.5 -1.5 11.0 2.75", by_constants(5.5))

assert(max + 1 == min and min - 1 == max and max * 2 == -2 and -min == min)
assert(min // -1 == min and min % -1 == 0 and max % -2 == -1)
fails("attempt to divide by zero", function() return 1 // 0 end)
fails("attempt to perform 'n%0'", function() return 1 % 0 end)
same("inf -inf inf -inf", 1 / 0, -1 / 0, 1 // 0.0, 1 / -0.0)
same("1.0 inf -inf -1.0", 1 % math.huge, -1 % math.huge, 1 % -math.huge, -1 % -math.huge)

local zero = 0.0
same("-0.0 0.0 0 -0.0", -zero, -zero + 0, -0, zero * -1)
same("-4.0 512.0 0.5", -2 ^ 2, 2 ^ 3 ^ 2, 2 ^ -1)
same("1e+15 1e+100 9.2233720368548e+18 -1 0.25", 1e15, 1e100, 9223372036854775808, 0xffffffffffffffff, 0x1p-2)

local function bits(a, b) return a & b, a | b, a ~ b, a << b, a >> b, ~a end
same("2 7 5 48 0 -7", bits(6, 3))
same("2 7 5 48 0 -7", bits(6.0, 3.0))
same("6 -1 -7 3 12 -7", bits(6, -1))
same("64 -1 -65 0 0 0", bits(-1, 64))
assert(-1 >> 1 == max and 1 << 63 == min and 1 << min == 0 and 1 >> min == 0)
fails("has no integer representation", bits, 1.5, 1)
fails("has no integer representation", bits, 2 ^ 63, 1)
