local text = "a" .. ("\x80"):rep(1e7)
while true do pcall(utf8.offset, text, 2) pcall(utf8.offset, text, -1) pcall(utf8.codes(text), text, 1) end
