-- The length of every short list with holes, made in each common way. Programs count on PUC Lua's.
local function each_pattern(size, make)
  local lengths = {}
  for mask = 0, (1 << size) - 1 do
    local values = {}
    for i = 1, size do values[i] = mask >> (i - 1) & 1 == 1 and "1" or "nil" end
    lengths[#lengths + 1] = ("%x"):format(#load(make(values))())
  end
  return table.concat(lengths)
end
local function stores(values, first, last, by)
  local text = {}
  for i = first, last, by do text[#text + 1] = ("t[%d] = %s"):format(i, values[i]) end
  return table.concat(text, " ")
end
local ways = {
  { "constructor", function(values) return "return {" .. table.concat(values, ",") .. "}" end },
  { "varargs", function(values) return "return (function(...) return {...} end)(" .. table.concat(values, ",") .. ")" end },
  { "pack", function(values) return "return table.pack(" .. table.concat(values, ",") .. ")" end },
  { "preallocated", function(values)
    return "local t = {" .. ("nil,"):rep(#values) .. "} " .. stores(values, 1, #values, 1) .. " return t"
  end },
  { "cleared", function(values)
    return "local t = {} for i = 1, " .. #values .. " do t[i] = 0 end " .. stores(values, 1, #values, 1) .. " return t"
  end },
  { "by index", function(values) return "local t = {} " .. stores(values, 1, #values, 1) .. " return t" end },
  { "backwards", function(values) return "local t = {} " .. stores(values, #values, 1, -1) .. " return t" end },
}
for _, way in ipairs(ways) do
  for size = 1, 8 do print(way[1], size, each_pattern(size, way[2])) end
end
