-- Text in which names are replaced through gsub and a table.
local values, total = { name = "Ayla", item = "key", count = 3 }, 0
for _ = 1, 250000 do total = total + #(("${name} finds ${count} of ${item}."):gsub("%${(%w+)}", values)):upper():rep(2) end
print(total)
