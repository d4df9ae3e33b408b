local text = ("x"):rep(1e7)
while true do warn(text, text) end
