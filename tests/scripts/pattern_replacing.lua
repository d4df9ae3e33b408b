-- gsub and gmatch, which walk through a subject.
local list = require("support").list

assert(list(("a b c"):gsub(" ", "_")) == "a_b_c,2" and list(("a b c"):gsub(" ", "", 1)) == "ab c,1")
assert(list(("aa"):gsub("a", "b", 0)) == "aa,0" and list(("aa"):gsub("a", "b", -1)) == "aa,0")
assert(list(("aa"):gsub("^a", "b")) == "ba,1" and list(("ab"):gsub("^", ">")) == ">ab,1")
assert(list(("ab"):gsub("", "-")) == "-a-b-,3" and list(("a  b"):gsub(" *", "-")) == "-a-b-,3")
assert(list((""):gsub("x*", "y")) == "y,1" and list(("ab"):gsub("$", "!")) == "ab!,1")
assert(("k=v"):gsub("(.)=(.)", "%2%%%1[%0]") == "v%k[k=v]" and ("ab"):gsub(".", "%1%1") == "aabb")
assert(("ab"):gsub("()", "%1") == "1a2b3" and ("ab"):gsub("a", 1.5) == "1.5b")

assert(list(("$a $b $c $d"):gsub("%$(.)", { a = "x", b = false, d = 4 })) == "x $b $c 4,4")
assert(("ab"):gsub("()", { [2] = "|" }) == "a|b")
assert(("ab"):gsub(".", setmetatable({}, { __index = function(_, key) return key:upper() end })) == "AB")
assert(("abc"):gsub(".", function(c) if c == "b" then return "%0" end end) == "a%0c")
for count = 0, 6 do
  local seen
  ("abcdef"):gsub("^" .. ("(.)"):rep(count), function(...) seen = table.concat { ... } end)
  assert(seen == ("abcdef"):sub(1, count))
end
assert(("ab cd"):gsub("%a+", function(word) return word:gsub(".", "<%0>") end) == "<a><b> <c><d>")

local function all(...)
  local found = {}
  for a, b in string.gmatch(...) do found[#found + 1] = b and a .. ":" .. b or a end
  return table.concat(found, "|")
end
assert(all("one  two", "%S+") == "one|two" and all("a=1,b=2", "(%a)=(%d)") == "a:1|b:2")
assert(all("a,,b", "[^,]*") == "a||b" and all("ab", "()") == "1|2|3" and all("^a^a", "^a") == "^a|^a")
assert(all("abcd", ".", 3) == "c|d" and all("abcd", ".", -1) == "d")
assert(all("ab", "()", 3) == "3" and all("ab", "()", 4) == "" and all("ab", "()", math.maxinteger) == "")
local step = ("a"):gmatch(".")
assert(step() == "a" and step() == nil and step() == nil)
