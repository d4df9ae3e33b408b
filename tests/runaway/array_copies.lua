local bytes = array.new("u8", 2e7)
while true do bytes:copy():fill(1):resize(0) end
