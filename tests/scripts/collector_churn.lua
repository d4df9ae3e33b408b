-- Moves references between every kind of object while the collector marks in small steps. A missing
-- barrier or root frees a box that is still reachable, which then fails its check or an assertion
-- of a debug build.
math.randomseed(1)
local random = math.random
local pool, BOX = {}, {}

local function any() return pool[random(40)] end
local function keep(value) pool[random(40)] = value end
local function any_of(kind) local value = any() return type(value) == kind and value or nil end
local function any_table() local t = any_of("table") return t and not rawequal(getmetatable(t), BOX) and t or {} end
local function any_key() return ({random(20), random(2000), "key" .. random(500), any() or 0})[random(4)] end
local function box() local n = random(1e6) return setmetatable({n, "box" .. n}, BOX) end

local function check(value)
  if rawequal(getmetatable(value), BOX) then assert(value[2] == "box" .. value[1]) end
  return value
end

local function run_coroutine(held)
  keep(function(new) local old = held held = new return old end)
  while random(5) > 1 do held = coroutine.yield(held) end
  error(box())
end

local function descend(depth, held) return depth == 0 and held or (descend(depth - 1, box())) end

local actions = {
  box,
  function() return {box(), any(), field = box()} end,
  function() local held = box() return function(new) local old = held held = new return old end end,
  function() return coroutine.create(run_coroutine) end,
  function() return (any_of("function") or box)(box()) end,
  function() local thread = any_of("thread") return thread and select(2, coroutine.resume(thread, box())) end,
  function() local thread = any_of("thread") return thread and select(2, coroutine.close(thread)) end,
  function() any_table()[any_key()] = any() end,
  function() local t = any_table() local old = t.field t.field, t.other = any(), box() return old end,
  function() return setmetatable(any_table(), {__mode = ({"k", "v", "kv"})[random(3)]}) end,
  function() return setmetatable({}, {__index = any_table()}) end,
  function() return setmetatable({box()}, {__gc = keep}) end,
  function() table.insert(any_table(), 1, box()) end,
  function() return table.remove(any_table(), 1) end,
  function() local t = any_table() for _ = 1, random(8) do t[any_key()] = box() end end,
  function()
    local t = any_table()
    for key, value in pairs(t) do
      check(key)
      if random(2) == 1 then t[key] = nil else keep(check(value)) end
    end
  end,
  function() return select(2, pcall(error, box())) end,
  function() return descend(random(8), box()) end,
  function() local _ <close> = setmetatable({box()}, {__close = keep}) return box() end,
}

collectgarbage("incremental", 100, 10)
for _ = 1, 3000 do
  local result = check(actions[random(#actions)]())
  if result then keep(result) end
  if random(4) == 1 then collectgarbage("step") end
end
