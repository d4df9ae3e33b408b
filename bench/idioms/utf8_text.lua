-- Text that is measured and cut by code points.
local text, sum = ("héllo wörld ✓ "):rep(3), 0
for _ = 1, 80000 do
  for _, code in utf8.codes(text) do sum = sum + code end
  sum = sum + utf8.len(text) + utf8.offset(text, 10)
end
print(sum)
