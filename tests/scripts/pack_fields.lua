-- only: 64-bit. string.pack, unpack and packsize.
local support = require "support"
local fails, list = support.fails, support.list

local pack, unpack, packsize = string.pack, string.unpack, string.packsize
for _, case in ipairs {
  { "b", -2, "\254" }, { "B", 200, "\200" }, { "<h", -2, "\254\255" }, { ">H", 258, "\1\2" }, { ">i3", -2, "\255\255\254" },
  { "<I3", 0x010203, "\3\2\1" }, { ">j", math.mininteger, "\128\0\0\0\0\0\0\0" }, { "<i10", -1, ("\255"):rep(10) },
  { "<I10", -1, ("\255"):rep(8) .. "\0\0" }, { ">f", 1.5, "\63\192\0\0" }, { "<d", -2.0, "\0\0\0\0\0\0\0\192" },
  { ">n", math.huge, "\127\240\0\0\0\0\0\0" }, { "z", "hi", "hi\0" }, { ">s2", "a\0", "\0\2a\0" }, { "c2", "ab", "ab" },
  { "x B x", 1, "\0\1\0" }, { "<!4 x i4", 1, "\0\0\0\0\1\0\0\0" }, { "<!2 x i4", 1, "\0\0\1\0\0\0" }, { "!8 B Xi4", 1, "\1\0\0\0" },
} do
  local format, value, bytes = table.unpack(case)
  assert(pack(format, value) == bytes, format)
  assert(list(unpack(format, bytes)) == list(value, #bytes + 1), format)
  assert(format:find("[sz]") or packsize(format) == #bytes)
end
assert(pack("c4", "ab") == "ab\0\0" and pack("") == "" and pack("<i2>i2", 1, 1) == "\1\0\0\1")
assert(list(unpack("BB", "abcd", 2)) == "98,99,4" and list(unpack("B", "abcd", -1)) == "100,5")
assert(list(unpack("", "ab", 3)) == "3" and list(unpack("<!2 i2", "..\1\0", 2)) == "1,5")

fails("integer overflow", pack, "i1", 128)
fails("integer overflow", pack, "i2", -32769)
fails("unsigned overflow", pack, "I1", -1)
fails("string longer than given size", pack, "c1", "ab")
fails("string length does not fit in given size", pack, "s1", ("x"):rep(256))
fails("string contains zeros", pack, "z", "\0")
fails("integral size (0) out of limits [1,16]", pack, "i0", 1)
fails("invalid format option 'y'", pack, "y")
fails("missing size for format option 'c'", pack, "c", "")
fails("invalid next option for option 'X'", pack, "Xz")
fails("format asks for alignment not power of 2", pack, "!8 i3", 1)
fails("variable-length format", packsize, "z")
fails("format result too large", packsize, "c2000000000 c2000000000")
fails("data string too short", unpack, "i4", "abc")
fails("data string too short", unpack, "s8", ("\255"):rep(8))
fails("unfinished string for format 'z'", unpack, "z", "abc")
fails("initial position out of string", unpack, "", "ab", 4)
fails("9-byte integer does not fit into Lua Integer", unpack, "<i9", ("\255"):rep(8) .. "\0")
