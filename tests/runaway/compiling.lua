local source = ("a=function()end "):rep(1e4)
while true do load(source) end
