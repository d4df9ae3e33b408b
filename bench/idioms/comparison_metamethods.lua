-- Fractions that are compared with __lt, __le and __eq.
local Fraction = {}
Fraction.__lt = function(a, b) return a.n * b.d < b.n * a.d end
Fraction.__le = function(a, b) return a.n * b.d <= b.n * a.d end
Fraction.__eq = function(a, b) return a.n * b.d == b.n * a.d end
local a, b, count = setmetatable({ n = 1, d = 2 }, Fraction), setmetatable({ n = 2, d = 3 }, Fraction), 0
for _ = 1, 1200000 do
  if a < b then count = count + 1 end
  local fits = b <= a
  if a == b or fits then count = 0 end
end
print(count)
