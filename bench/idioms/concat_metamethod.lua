-- Rich text that is joined with __concat and shown with __tostring.
local Text = {}
Text.__concat = function(a, b) return setmetatable({ size = a.size + (type(b) == "table" and b.size or #b) }, Text) end
Text.__tostring = function() return "text" end
local word, sum = setmetatable({ size = 4 }, Text), 0
for _ = 1, 800000 do sum = sum + (word .. "!").size + #tostring(word) end
print(sum)
