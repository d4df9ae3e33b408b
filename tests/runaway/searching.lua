local text = ("a"):rep(1e7)
while true do text:find("b", 1, true) end
