local all, meta = {}, { __mode = "kv" }
while true do all[#all + 1] = setmetatable({ {}, [{}] = {} }, meta) end
