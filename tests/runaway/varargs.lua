local function spin(...) while true do select("#", ...) end end
spin(table.unpack({}, 1, 5e5))
