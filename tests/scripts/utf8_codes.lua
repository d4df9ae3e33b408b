-- The utf8 library, on valid and broken text.
local support = require "support"
local fails, list = support.fails, support.list

local text = "aé€😀"
assert(utf8.char(97, 233, 8364, 128512) == text and utf8.char() == "")
assert(list(utf8.codepoint(text, 1, -1)) == "97,233,8364,128512" and list(utf8.codepoint(text, 4)) == "8364")
assert(utf8.len(text) == 4 and utf8.len(text, 4) == 2 and utf8.len(text, 1, 2) == 2 and utf8.len(text, 11) == 0)
assert(text:gsub(utf8.charpattern, "%0.") == "a.é.€.😀.")
local seen = ""
for position, code in utf8.codes(text) do seen = seen .. position .. utf8.char(code) end
assert(seen == "1a2é4€7😀")

for length, limit in ipairs { 1 << 7, 1 << 11, 1 << 16, 1 << 21, 1 << 26, 1 << 31 } do
  local last = utf8.char(limit - 1)
  assert(#last == length and utf8.codepoint(last, 1, 1, true) == limit - 1)
  assert(length == 6 or #utf8.char(limit) == length + 1)
end
fails("value out of range", utf8.char, 1 << 31)
fails("value out of range", utf8.char, -1)

local function walk(...) for _ in utf8.codes(...) do end end
for _, broken in ipairs { "\x80", "\xC3", "\xC3a", "\xC1\x81", "\xE0\x80\x80", "\xFE\x80\x80\x80\x80\x80\x80" } do
  assert(list(utf8.len("a" .. broken, 1, -1, true)) == "nil,2")
  fails("invalid UTF-8 code", utf8.codepoint, broken)
  fails("invalid UTF-8 code", walk, broken)
  fails("invalid UTF-8 code", walk, "a" .. broken, true)
end
for _, unusual in ipairs { "\u{D800}", "\u{DFFF}", "\u{110000}" } do
  assert(not utf8.len(unusual) and utf8.len(unusual, 1, -1, true) == 1)
  fails("invalid UTF-8 code", walk, unusual)
  walk(unusual, true)
end

local offset = utf8.offset
assert(list(offset(text, 1), offset(text, 3), offset(text, 5), offset(text, 6)) == "1,4,11,nil")
assert(list(offset(text, -1), offset(text, -4), offset(text, -5), offset(text, -1, 4)) == "7,1,nil,2")
assert(list(offset(text, 0, 9), offset(text, 2, 4), offset("", 1)) == "7,7,1")
assert(not offset(text, math.maxinteger) and not offset(text, math.mininteger))
fails("initial position is a continuation byte", offset, text, 1, 3)
fails("position out of bounds", offset, text, 1, 12)
fails("initial position out of bounds", utf8.len, text, 12)
fails("final position out of bounds", utf8.len, text, 1, 11)
fails("out of bounds", utf8.codepoint, text, 0)
fails("out of bounds", utf8.codepoint, text, 1, 11)
