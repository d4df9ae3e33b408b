local text = ("x"):rep(8e6) .. "y"
local function replace() return (text:gsub("y", replace)) end
replace()
