-- only: 64-bit. Strings that hold numerals take part in arithmetic through their metatable.
local support = require "support"
local fails, list = support.fails, support.list

assert(getmetatable("").__index == string)
assert(list("7" + 1, "7" - "9", "7" * 2.0, "7" / "2", "7" // 2, "-7" % 3, "2" ^ 3) == "8,-2,14.0,3.5,3,2,8.0")
assert(list(-"3", -"0.0", " 0x10 " + 0, 1 + "1e1") == "-3,-0.0,16,11.0")
assert("9223372036854775807" + 1 == math.mininteger)

fails("attempt to add a 'string' with a 'number'", function() return "one" + 1 end)
fails("attempt to mul a 'table' with a 'string'", function() return {} * "2" end)
fails("attempt to idiv a 'string' with a 'nil'", function() return "2" // nil end)
fails("attempt to unm a 'string' with a 'string'", function() return -"1\0" end)
fails("attempt to perform 'n%0'", function() return "1" % 0 end)

local other = setmetatable({}, { __sub = function(a, b) return type(a) .. "-" .. type(b), "dropped" end })
assert(list("1" - other) == "string-table" and other - "1" == "table-string")
