-- no-stress. Random work on one table, checked against a model that has only string keys.
local function run(seed, rounds, pick)
  math.randomseed(seed)
  local t, model, count = {}, {}, 0
  local function set(key, value)
    local name = "k" .. key
    count = count + (value and 1 or 0) - (model[name] and 1 or 0)
    t[key], model[name] = value, value
  end
  local function check()
    local length, seen = #t, 0
    assert((length == 0 or t[length] ~= nil) and t[length + 1] == nil, "not a border")
    for key, value in pairs(t) do
      assert(model["k" .. key] == value)
      seen = seen + 1
    end
    assert(seen == count)
  end
  for round = 1, rounds do
    local key = pick(round)
    assert(t[key] == model["k" .. key])
    local phase = round * 6 // rounds % 3
    set(key, math.random(10) > ({ 1, 5, 9 })[phase + 1] and round or nil)
    if round % (rounds // 40) == 0 then
      check()
      -- A traversal may clear any key, and set again the one that it is at.
      local visits, expected = 0, count
      for at, value in pairs(t) do
        visits = visits + 1
        set(at, nil)
        if phase < 2 or math.random(4) > 1 then set(at, value) end
        if visits == expected // 2 and round % 3 == 0 then collectgarbage() end
      end
      assert(visits == expected)
      check()
    end
  end
end

for seed = 1, 12 do
  run(seed, 400, function() return math.random(-2, seed * 3) end)
  run(seed, 800, function(round) return round // 4 + math.random(0, seed) end)
  run(seed, 800, function(round) return 200 - round // 4 + math.random(0, seed) end)
end
run(1, 40000, function() return math.random(1, 6000) end)
run(2, 60000, function() return math.random(1, 30000) * 7 end)
run(3, 60000, function(round) return -(round // 2 + math.random(0, 9000)) end)

do -- Outside a traversal, a key that is set again goes to the end.
  local t = {}
  for _, key in ipairs { "a", "b", "c" } do t[key] = true end
  for _ in pairs(t) do end
  local first = "a"
  t[first] = nil
  t[first] = true
  assert(next(t) == "b")
end

do -- A large hash part keeps its order while it is rebuilt.
  local t, first = {}, 1
  for i = 1, 40000 do
    t[-i] = i
    if i % 3 == 0 then t[-first], first = nil, first + 1 end
    if i % 997 == 0 then
      local expected = first
      for _, value in pairs(t) do
        assert(value == expected)
        expected = expected + 1
      end
      assert(expected == i + 1)
    end
  end
end

do -- `next` goes on from a key after the table has given its memory back.
  for _, sign in ipairs { 1, -1 } do
    local t, visits = {}, 0
    for i = 1, 9000 do t[sign * i] = i end
    local key = next(t)
    while key do
      t[key], visits = nil, visits + 1
      if visits >= 8999 then collectgarbage() end
      key = next(t, key)
    end
    assert(visits == 9000)
  end
end

do -- Keys that are each just past a power of two take no huge list.
  local t, before = {}, collectgarbage "count"
  for power = 29, 0, -1 do t[(1 << power) + 1] = true end
  t[1] = true
  local u = { true }
  for power = 0, 29 do u[(1 << power) + 1] = true end
  assert(collectgarbage "count" < before + 100)
end
