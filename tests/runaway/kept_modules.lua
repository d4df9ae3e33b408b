local source, all = "return function() return '" .. ("x"):rep(1e5) .. "' end", {}
while true do all[#all + 1] = assert(load(source))() end
