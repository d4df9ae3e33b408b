-- Weak keys, weak values and ephemerons.
local function count(t)
  collectgarbage()
  local n = 0
  for _ in pairs(t) do n = n + 1 end
  return n
end
local kept = {}

-- Filling happens in a call, so that no register of this frame holds the garbage.
local function filled(mode)
  local t = setmetatable({}, { __mode = mode })
  t[1], t[2], t.field, t.text = {}, kept, function() return mode end, ("s"):rep(100)
  t[{}], t[kept], t[("k"):rep(100)] = 1, 2, true
  return t
end
local values, keys, both = filled "v", filled "k", filled "kv"
assert(count(values) == 5 and values[1] == nil and values[2] == kept and values.field == nil and #values.text == 100)
assert(count(keys) == 6 and keys[1] and keys[kept] == 2)
assert(count(both) == 4)

-- A value keeps the next key alive, but never its own.
local ephemerons = setmetatable({}, { __mode = "k" })
local holder = {}
local function link()
  local key = {}
  for _ = 1, 20 do
    local previous = {}
    ephemerons[previous] = { key, previous }
    key = previous
  end
  holder.head = key
end
link()
assert(count(ephemerons) == 20)
holder.head = nil
assert(count(ephemerons) == 0)

local late = {}
local function fill_late() late.x, late[1] = {}, {} end
fill_late()
assert(count(late) == 2)
setmetatable(late, { __mode = "v" })
assert(count(late) == 0)

-- A finalizer finds its object gone from weak values, and still there as a weak key.
local seen
local function doom()
  local object = setmetatable({}, { __gc = function(self) seen = { value = values.doomed, key = keys[self] } end })
  values.doomed, keys[object] = object, "property"
end
doom()
collectgarbage()
assert(seen.value == nil and seen.key == "property")
assert(count(keys) == 6)

-- A call keeps neither the old value of a parameter that comes before `...`, nor a function that it has replaced.
do
  local seen = setmetatable({}, { __mode = "v" })
  local function watched(value) seen[1] = value return value end
  local function forgets(first, ...)
    first = nil
    collectgarbage()
    return seen[1], first, ...
  end
  assert(forgets(watched {}, 1, 2) == nil)
  local captured = 0
  assert(watched(function(...) return forgets(captured, ...) end)(1, 2) == nil)
end
