-- A cache under long paths that are joined for each lookup.
local folder, files, cache, count = "assets/characters/enemies/forest/animations/", {}, {}, 0
for i = 1, 100 do files[i] = "frame" .. i .. ".png" end
for i = 1, 2000000 do
  local path = folder .. files[i % 100 + 1]
  if cache[path] then count = count + 1 else cache[path] = true end
end
print(count)
