local format = (" "):rep(1e7)
while true do string.packsize(format) string.unpack(format, "") string.pack(format) end
