-- A log of some hundred kilobytes that grows by a line at a time.
local total = 0
for _ = 1, 6 do
  local log = ""
  for i = 1, 5000 do log = log .. "turn " .. i .. ": nothing happens\n" end
  total = total + #log
end
print(total)
