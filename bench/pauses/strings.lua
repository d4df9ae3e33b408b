-- A million strings, of which 200 a frame are replaced by new ones.
local run = dofile((arg[0]:gsub("[^/\\]*$", "frames.lua")))

local names = {}
for i = 1, 1000000 do names[i] = "name_" .. i end

run(15000, function(frame)
  for j = 1, 200 do
    names[(frame * 7919 + j * 104729) % #names + 1] = "name_" .. frame .. "_" .. j
  end
end)
