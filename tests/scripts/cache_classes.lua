-- Random changes to a family of classes. Every cached read must agree with a walk by rawget.
local names = { "a", "b", "c", "__name" }
local readers = {}
for index, name in ipairs(names) do
  readers[index] = ("return function(o) return o.%s end, function(o, value) o.%s = value end"):format(name, name)
end

local function walk(object, name)
  for _ = 1, 30 do
    local own, metatable = rawget(object, name), getmetatable(object)
    if own ~= nil then return own end
    local parent = metatable and rawget(metatable, "__index")
    if type(parent) ~= "table" then return parent and parent(object, name) end
    object = parent
  end
end

for seed = 1, 12 do
  math.randomseed(seed)
  local random, classes, metatables, objects, sites = math.random, {}, {}, {}, {}
  -- A class inherits only from earlier ones, so there is no loop.
  local function parent_for(index)
    if index == 1 or random(8) == 1 then return random(2) == 1 and function() return "called" end or nil end
    return classes[random(2) == 1 and index - 1 or random(index - 1)]
  end
  for index = 1, 10 do
    classes[index], metatables[index] = {}, { __index = parent_for(index) }
    classes[index].__index = classes[index]
    setmetatable(classes[index], metatables[index])
    objects[index] = setmetatable({}, classes[index])
    sites[index] = {}
    for which, source in ipairs(readers) do sites[index][which] = { load(source)() } end
  end
  for round = 1, 60 do
    local index, which, change = random(10), random(#names), random(9)
    local class = classes[index]
    if change <= 2 then
      sites[index][which][2](class, random(3) > 1 and round or nil)
    elseif change == 3 then
      class[names[which]] = random(3) > 1 and round or nil
    elseif change == 4 then
      metatables[index].__index = parent_for(index)
    elseif change == 5 then
      setmetatable(class, random(3) > 1 and metatables[random(index)] or nil)
    elseif change == 6 then
      for extra = 1, 5 do class["extra" .. round .. extra] = true; (&class["more" .. round .. extra])[] = true end
    elseif change == 7 then
      setmetatable(objects[index], classes[random(10)])
    elseif change == 8 then
      sites[index][which][2](objects[index], random(2) > 1 and round or nil)
    else
      sites[index][which] = { load(readers[which])() }
    end
    for at, object in ipairs(objects) do
      for site, name in ipairs(names) do
        local expected = walk(object, name)
        assert(sites[at][site][1](object) == expected and sites[1][site][1](object) == expected and object[name] == expected)
      end
    end
  end
end

do -- A weak metatable can lose its `__index`.
  local metatable = setmetatable({}, { __mode = "v" })
  local object, parent = setmetatable({}, metatable), { x = 1 }
  local function read() return object.x end
  metatable.__index = parent
  for _ = 1, 4 do assert(read() == 1) end
  parent = nil
  collectgarbage()
  assert(read() == nil)
end

do -- A metamethod that an ancestor gains or loses reaches its descendants.
  record Top {}
  record Middle : Top {}
  record Bottom : Middle {}
  local bottom = Bottom {}
  local function length() return #bottom end
  for round = 1, 4 do
    assert(length() == 0)
    Top.__len = function() return round end
    assert(length() == round)
    Middle.__len = function() return -round end
    assert(length() == -round)
    Middle.__len = nil
    assert(length() == round)
    Top.__len = nil
  end
end
