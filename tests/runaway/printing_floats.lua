local x = 0.1
while true do x = x + 0.1; local _ = x .. x .. x .. x end
