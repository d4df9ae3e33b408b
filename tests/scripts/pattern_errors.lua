-- A malformed pattern is an error once matching reaches the fault.
local fails = require("support").fails

for pattern, message in pairs {
  ["a%"] = "malformed pattern (ends with '%')",
  ["[a"] = "malformed pattern (missing ']')",
  ["[^]"] = "malformed pattern (missing ']')",
  ["[a%]"] = "malformed pattern (missing ']')",
  ["%b("] = "malformed pattern (missing arguments to '%b')",
  ["%fa"] = "missing '[' after '%f' in pattern",
  ["(a"] = "unfinished capture",
  ["a)"] = "invalid pattern capture",
  ["%0"] = "invalid capture index %0",
  ["(a%1)"] = "invalid capture index %1",
  ["(a)%2"] = "invalid capture index %2",
  [("()"):rep(33)] = "too many captures",
} do
  fails(message, string.match, "a", pattern)
end
assert(("a"):match("b[") == nil)
fails("pattern too complex", string.match, ("a"):rep(5000), ("a?"):rep(5000))

fails("invalid use of '%' in replacement string", string.gsub, "a", "a", "%")
fails("invalid use of '%' in replacement string", string.gsub, "a", "a", "%y")
fails("invalid capture index %2", string.gsub, "a", "(a)", "%2")
fails("invalid replacement value (a boolean)", string.gsub, "a", "a", { a = true })
fails("string/function/table expected, got no value", string.gsub, "a", "a")
fails("from inside", string.gsub, "a", "a", function() error("from inside") end)
for _, replacement in ipairs { print, {}, "%1" } do
  fails("unfinished capture", string.gsub, "a", "(a", replacement)
end
