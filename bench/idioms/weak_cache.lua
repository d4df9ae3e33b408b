-- Results that are kept in a table with weak keys.
local cache, sum = setmetatable({}, { __mode = "k" }), 0
for i = 1, 1000000 do
  local key = { i }
  cache[key] = i
  sum = sum + cache[key]
end
print(sum)
