-- Errors that are thrown as tables and as strings.
local count = 0
local function fail(i) error(i % 2 == 0 and { code = i } or "failed") end
for i = 1, 600000 do if not pcall(fail, i) then count = count + 1 end end
print(count)
