-- Slices, bytes, case, repetition and dumping.
local support = require "support"
local fails, list = support.fails, support.list

local min, max = math.mininteger, math.maxinteger
local word = "lantern"
for _, case in ipairs {
  { 1, 3, "lan" }, { 4, -1, "tern" }, { -4, -2, "ter" }, { 0, 1, "l" }, { 7, 99, "n" }, { 8, 9, "" },
  { 3, 2, "" }, { -99, 2, "la" }, { 1, -8, "" }, { 1, -7, "l" }, { min, max, word }, { max, min, "" },
} do
  assert(word:sub(case[1], case[2]) == case[3])
  assert(string.char(word:byte(case[1], case[2])) == case[3])
end
assert(word:sub(5) == "ern" and word:sub(2.0, "3") == "an" and string.sub(12345, 2, 3) == "23")
assert(list(word:byte()) == "108" and list(word:byte(-1)) == "110")
assert(select("#", word:byte(0)) == 0 and select("#", word:byte(8)) == 0)
fails("number has no integer representation", string.sub, word, 1.5)
fails("string expected, got table", string.len, {})
fails("string slice too long", string.byte, ("x"):rep(3000000), 1, -1)

assert(string.char() == "" and string.char(0, 255) == "\0\255")
fails("value out of range", string.char, 65, 256)
fails("value out of range", string.char, -1)

assert(("a\0b"):len() == 3 and string.len(-1.5) == 4)
assert(("Zap\0é9"):upper() == "ZAP\0é9" and ("Zap\0É9"):lower() == "zap\0É9")
assert(("ab\0"):reverse() == "\0ba" and (""):reverse() == "")

for count = -1, 9 do
  local parts = {}
  for i = 1, count do parts[i] = "ab" end
  assert(("ab"):rep(count) == table.concat(parts) and ("ab"):rep(count, "-+-") == table.concat(parts, "-+-"))
end
assert((""):rep(3, "x") == "xx")
fails("resulting string too large", string.rep, "abc", max)
fails("resulting string too large", string.rep, "", max, "abc")

local function scale(a, ...) return a * select("#", ...), "done" end
for _, strip in ipairs { false, true } do
  assert(list(load(string.dump(scale, strip), "copy", "b")(4, nil, nil)) == "8,done")
end
assert(#string.dump(scale, true) < #string.dump(scale))
fails("unable to dump given function", string.dump, print)
fails("function expected, got string", string.dump, "scale")
