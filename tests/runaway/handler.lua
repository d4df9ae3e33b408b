local function spin() while true do xpcall(error, spin) end end
spin()
