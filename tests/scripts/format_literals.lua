-- only: 64-bit. %q writes source text that reads back as the same value.
local fails = require("support").fails

local bytes = {}
for code = 0, 255 do bytes[code + 1] = string.char(code) end
for _, value in ipairs {
  "", table.concat(bytes), table.concat(bytes, "7"), true, false,
  0, -1, math.mininteger, math.maxinteger, 0.1, -2.0, 5e-324, 1.7e308, math.huge, -math.huge,
} do
  local copy = load(("return %q"):format(value))()
  assert(copy == value and math.type(copy) == math.type(value))
end
assert(("%q"):format('a"\\\n\r\0001\127') == '"a\\"\\\\\\\n\\13\\0001\\127"')
assert(("%q %q %q %q"):format(nil, 0 / 0, 1.0, math.mininteger) == "nil (0/0) 0x1p+0 0x8000000000000000")
fails("value has no literal form", string.format, "%q", print)
fails("specifier '%q' cannot have modifiers", string.format, "%-q", "a")
