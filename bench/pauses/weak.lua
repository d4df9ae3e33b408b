-- A weak-keyed table of a million entries, whose objects are replaced at 200 a frame.
local run = dofile((arg[0]:gsub("[^/\\]*$", "frames.lua")))

local world, notes = {}, setmetatable({}, { __mode = "k" })
for i = 1, 1000000 do
  world[i] = { id = i }
  notes[world[i]] = i
end

run(15000, function(frame)
  for j = 1, 200 do
    local k = (frame * 7919 + j * 104729) % #world + 1
    world[k] = { id = k }
    notes[world[k]] = frame
  end
end)
