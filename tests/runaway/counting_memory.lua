for size = 1, 30 do table.pack(table.unpack({}, 1, size)) end
while true do collectgarbage("count") end
