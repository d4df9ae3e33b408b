-- A sandbox that swaps the methods of strings around each call.
local strings, safe, sum = getmetatable "", { len = string.len }, 0
local function run(text) return text:len() end
for _ = 1, 1500000 do
  strings.__index = safe
  sum = sum + run "abc"
  strings.__index = string
  sum = sum + ("abcd"):byte(2)
end
print(sum)
