-- only: 64-bit. Strings as numbers, numbers as strings, and `tonumber`.
local support = require "support"
local same, fails = support.same, support.fails

same("11 11.0 32 -2 3 8.0 1", "10" + 1, "10.0" + 1, " 0x10 " * "2", -"2", "7" // 2, "2" ^ 3, "7" % "2")
fails("bitwise operation on a string value", function() return "1" | 2 end)
same("12 1.0 -0.0x 1e+100", 1 .. 2, 1.0 .. "", -0.0 .. "x", 1e100 .. "")
fails("attempt to add a 'string' with a 'number'", function() return "a" + 1 end)
fails("attempt to concatenate a boolean value", function() return "a" .. true end)
fails("'for' initial value", function() for _ = {}, 2 do end end)
assert(("x"):rep("2") == "xx" and string.len(123) == 3)

same("10 10.0 -16 0.5 5.0 1.5", tonumber("10"), tonumber("1e1"), tonumber("\t-0x10\n"), tonumber(".5"),
  tonumber("5."), tonumber(1.5))
for _, text in ipairs { "", " ", "1 2", "1e", "0x", "inf", "nan", "1\0", "- 1", "1f" } do
  assert(tonumber(text) == nil, text)
end
same("nil nil", tonumber(nil), tonumber({}))
same("5 -255 1295 7 -1", tonumber("101", 2), tonumber(" -fF ", 16), tonumber("zz", 36), tonumber("+7", 8),
  tonumber("ffffffffffffffff", 16))
same("nil nil nil nil nil", tonumber("2", 2), tonumber("", 10), tonumber("-", 10), tonumber("1.0", 10),
  tonumber("1 1", 10))
fails("value expected", tonumber)
fails("string expected, got number", tonumber, 1, 10)
fails("base out of range", tonumber, "1", 37)
fails("base out of range", tonumber, "1", 1)
