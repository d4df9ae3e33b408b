-- What each part of a pattern matches.
local list = require("support").list

for _, case in ipairs {
  { "level 42b", "%d+", "42" }, { "level 42b", "%A+", " 42" }, { "a,b", "%p", "," }, { "0xFg", "%x+", "0" },
  { "a\tb", "%c", "\t" }, { " ~ ", "%g", "~" }, { "aBC", "%u+", "BC" }, { "ABc", "%l", "c" }, { "a\0", "%z", "\0" },
  { "é", "%w", "nil" }, { "a.b", "%.", "." }, { "aqb", "%q", "q" },
  { "x-y_z", "[%a-]+", "x-y" }, { "]a", "[]a]+", "]a" }, { "]]a", "[^]]", "a" }, { "a^", "[b^]", "^" },
  { "mid", "[z-a]", "nil" }, { "\200\255", "[\127-\255]+", "\200\255" }, { "a]", "[%]]", "]" }, { "5-", "[^%d]", "-" },
  { "aaa", "a*", "aaa" }, { "baa", "a*", "" }, { "baa", "a+", "aa" }, { "aaa", "a-", "" }, { "aab", "a-b", "aab" },
  { "ab", "a?a?b", "ab" }, { "ab", "a?ab", "ab" }, { "<a><b>", "<.*>", "<a><b>" }, { "<a><b>", "<.->", "<a>" },
  { "aaab", "a+ab", "aaab" }, { "ab", "a+ab", "nil" }, { "a1b2", ".*%d", "a1b2" }, { "a1b2", ".-[0-9]", "a1" },
  { "ab", "^b", "nil" }, { "ab", "a$", "nil" }, { "aba", "a$", "a" }, { "a$b^", "$b^", "$b^" }, { "", "^$", "" },
  { "*a", "*a", "*a" }, { "a$$", "$*$", "$$" },
  { "f(a(b))c)", "%b()", "(a(b))" }, { "((a)", "%b()", "(a)" }, { "|a|b|", "%b||", "|a|" }, { "(", "%b()", "nil" },
  { "other the", "()%f[%a]the", "7" }, { "end", "()%f[%z]", "4" }, { "", "%f[%a]", "nil" },
  { "k = v", "(%w+) = (%w+)", "k,v" }, { "abc", "((a)(b))c", "ab,a,b" }, { "abc", "()b()", "2,3" },
  { "aXbXc", "(.*)X(.*)", "aXb,c" }, { "aXbXc", "(.-)X(.*)", "a,bXc" }, { "  pad  ", "^%s*(.-)%s*$", "pad" },
  { [['a"b']], [[(['"])(.-)%1]], [[',a"b]] }, { "abab", "^(.+)%1$", "ab" }, { "aa", "()%1", "nil" },
} do
  assert(list(case[1]:match(case[2])) == case[3], case[2])
end

assert(list(("a.b.c"):find(".", 3, true)) == "4,4" and list(("a+b+c"):find("+c", 1, true)) == "4,5")
assert(list(("abc"):find("", 4)) == "4,3" and list(("abc"):find("", 5)) == "nil")
assert(list(("abcabc"):find("b", -3)) == "5,5" and list(("abc"):find("a", -99)) == "1,1")
assert(list(("abcabc"):find("^(a)(.)", 4)) == "4,5,a,b" and list(("f(x)"):find("x)")) == "3,4")
assert(("abc"):match(".", -1) == "c" and ("abc"):match("", math.maxinteger) == nil)

local long = ("-"):rep(400) .. "colo color"
assert(list(long:find("colou?r")) == "406,410" and long:match("colo (%a+)") == "color")
assert(select("#", ("a"):rep(32):match(("(a)"):rep(32))) == 32)
