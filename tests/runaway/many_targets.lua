local source = "local a " .. ("a,"):rep(3900) .. "a=f()"
while true do assert(load(source)) end
