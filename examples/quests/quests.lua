-- Each quest is one function that reads from top to bottom, and waits where the story does.

-- A global, so that a quest which is under way finds the new one after a reload.
function reward()
  return 10
end

local function wolves()
  wait(1)
  world:say "The elder: Wolves trouble us. Slay three."
  for count = 1, 3 do
    repeat until task.wait_event "slain" == "wolf"
    world:say(("Wolves slain: %d of 3"):format(count))
  end
  world.gold = world.gold + reward()
  world:say(("The elder pays %d gold."):format(reward()))
end

local function courier()
  if not task.wait_event("delivered", 3) then
    world:say "The courier has given up on you."
  end
end

-- A generator may wait too: the loop over it sees only the rooms.
local function rooms(name)
  return coroutine.wrap(function()
    for _, room in ipairs(load_map(name).rooms) do
      wait(0.5)
      coroutine.yield(room)
    end
  end)
end

local function cave(after)
  task.join(after)
  local place = task.wait_event "entered"
  world:say "You light a torch."
  local _ <close> = setmetatable({}, { __close = function() world:say "Your torch goes out." end })
  for room in rooms(place) do
    world:say(("You search the %s."):format(room))
    world.gold = world.gold + 5
  end
end

-- Globals survive a reload, so the quests start once.
if not started then
  started = true
  task.spawn(courier)
  task.spawn(cave, task.spawn(wolves))
end
