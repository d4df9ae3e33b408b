local kept, piece = ("x"):rep(28e6), ("y"):rep(1e6)
local also = kept:upper()
local endless = setmetatable({}, { __index = function() return piece end })
print(table.concat(endless, "", 1, 1e9), kept, also)
