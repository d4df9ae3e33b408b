while true do table.pack(table.unpack({}, 1, 9e5)) end
