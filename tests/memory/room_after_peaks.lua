-- A table that stays alive gives its memory back once it has been emptied, in whatever way.
local function settle()
  collectgarbage()
  collectgarbage()
end
-- Garbage alone drives the collector, as in a game that never asks for a collection.
local function churn()
  for i = 1, 1500000 do local _ = { i } end
end
local function try(name, wait, use)
  settle()
  local before, t = collectgarbage "count", {}
  use(t, 200000)
  wait()
  local least = math.huge
  for _ = 1, 50 do
    for i = 1, 1000 do local _ = { i } end
    least = math.min(least, collectgarbage "count")
  end
  print(name, least - before < 700 or ("%d KiB kept"):format((least - before) // 1), next(t) == nil)
end
local uses = {
  { "removed from the end", function(t, n)
    for i = 1, n do t[i] = i end
    for _ = 1, n do table.remove(t) end
  end },
  { "cleared from the front", function(t, n)
    for i = 1, n do t[i] = i end
    for i = 1, n do t[i] = nil end
  end },
  { "cleared in a traversal", function(t, n)
    for i = 1, n do t["key" .. i] = i end
    for key in pairs(t) do t[key] = nil end
  end },
  { "all but one key removed", function(t, n)
    for i = 1, n do t[-i] = i end
    for i = 2, n do t[-i] = nil end
  end },
  { "weak values", function(t, n)
    local held = {}
    setmetatable(t, { __mode = "v" })
    for i = 1, n do held[i] = {}; t[i], t[-i] = held[i], held[i] end
  end },
  { "weak keys", function(t, n)
    local held = {}
    setmetatable(t, { __mode = "k" })
    for i = 1, n do held[i] = {}; t[held[i]] = i end
  end },
}
for _, use in ipairs(uses) do
  try(use[1], settle, use[2])
  try(use[1], churn, use[2])
end
