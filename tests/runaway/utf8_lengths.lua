local text = ("é"):rep(5e6)
while true do utf8.len(text) end
