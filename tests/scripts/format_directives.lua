-- only: 64-bit. string.format prints as C does.
local fails = require("support").fails

local infinity = math.huge
for _, case in ipairs {
  { "%d", 0, "0" }, { "%i", -12, "-12" }, { "%d", 3.0, "3" }, { "%d", "10", "10" }, { "%5d", -12, "  -12" },
  { "%-5d|", 12, "12   |" }, { "%05d", -12, "-0012" }, { "%-05d|", 1, "1    |" }, { "% d", 1, " 1" }, { "%+ d", 1, "+1" },
  { "%06.3d", 7, "   007" }, { "%.0d", 0, "" }, { "%+.0d", 0, "+" }, { "%d", math.mininteger, "-9223372036854775808" },
  { "%u", -1, "18446744073709551615" }, { "%#x", 0, "0" }, { "%#06X", 171, "0X00AB" }, { "%#o", 8, "010" },
  { "%#.3o", 8, "010" }, { "%#.0o", 0, "0" }, { "%c", 0, "\0" }, { "%3c", 65 + 256, "  A" },
  { "%f", 1, "1.000000" }, { "%.0f", 0.5, "0" }, { "%.0f", 1.5, "2" }, { "%.2f", 0.375, "0.38" }, { "%.2f", 1.005, "1.00" },
  { "%.1f", -0.04, "-0.0" }, { "%#.0f", 3, "3." }, { "%08.2f", -1.5, "-0001.50" }, { "%.1f", 1e22, "10000000000000000000000.0" },
  { "%.25f", 0.1, "0.1000000000000000055511151" }, { "%.3f", 1e-300, "0.000" },
  { "%e", 0, "0.000000e+00" }, { "%.0e", 25, "2e+01" }, { "%#.0E", 35, "4.E+01" }, { "%.2e", 9.999e99, "1.00e+100" },
  { "%g", 0, "0" }, { "%g", 100000, "100000" }, { "%g", 999999.5, "1e+06" }, { "%g", 0.0001, "0.0001" },
  { "%G", 0.00001234, "1.234E-05" }, { "%#g", 1, "1.00000" }, { "%.0g", 250, "2e+02" }, { "%.17g", 0.1, "0.10000000000000001" },
  { "%a", 0, "0x0p+0" }, { "%a", -0.75, "-0x1.8p-1" }, { "%A", 255, "0X1.FEP+7" }, { "%.1a", 1.97, "0x2.0p+0" },
  { "%.0a", 1.5, "0x2p+0" }, { "%#a", 1, "0x1.p+0" }, { "%010a", 1, "0x00001p+0" }, { "%.15a", 1, "0x1.000000000000000p+0" },
  { "%a", 5e-324, "0x0.0000000000001p-1022" }, { "%05f", infinity, "  inf" }, { "%+G", -infinity, "-INF" },
  { "%s", "a\0b", "a\0b" }, { "%4s", "ab", "  ab" }, { "%-4.1s|", "ab", "a   |" }, { "%s", 2.0, "2.0" }, { "%.2s", false, "fa" },
  { "%5s", ("x"):rep(200), ("x"):rep(200) }, { "%8p", 1, "  (null)" }, { "100%% %s%%", "a", "100% a%" },
} do
  local text = case[1]:format(case[2])
  assert(text == case[3], case[1] .. " gave " .. text)
end
assert(#("%.99f"):format(-1.7e308) == 410)
local object = {}
assert(tostring(object) == ("table: %p"):format(object))
assert(("<%s>"):format(setmetatable({}, { __tostring = function() return ("%d"):format(5) end })) == "<5>")

fails("(no value)", string.format, "%d %s", 1)
fails("number has no integer representation", string.format, "%x", 0.5)
fails("number expected, got string", string.format, "%f", "x")
fails("string contains zeros", string.format, "%3s", "\0")
fails("invalid conversion '%l' to 'format'", string.format, "%ld", 1)
fails("invalid conversion '%' to 'format'", string.format, "%", 1)
fails("too long", string.format, "%" .. ("0"):rep(30) .. "d", 1)
for _, directive in ipairs { "%100d", "%.100f", "%#d", "%+x", "%05s", "%.1c", "%5-d" } do
  fails("invalid conversion specification: '" .. directive .. "'", string.format, directive, 1)
end
