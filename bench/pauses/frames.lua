-- Returns a function that runs frames, and prints the longest in CPU milliseconds.
return function(count, frame)
  collectgarbage()
  collectgarbage("incremental")
  local worst, clock = 0, os.clock
  for number = 1, count do
    local start = clock()
    frame(number)
    worst = math.max(worst, clock() - start)
  end
  print(string.format("%.2f", worst * 1000))
end
