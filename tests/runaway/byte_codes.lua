local text = ("x"):rep(5e5)
while true do string.char(text:byte(1, -1)) end
