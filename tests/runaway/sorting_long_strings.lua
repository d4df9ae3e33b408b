local list, stem = {}, ("x"):rep(1e5)
for i = 1, 200 do list[i] = stem .. i end
while true do table.sort(list, function(a, b) return a < b end) end
