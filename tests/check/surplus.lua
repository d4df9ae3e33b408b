local function first(list)
  for _, item in ipairs(list) do
    print(item)
    end
  end
end                                                 --! <eof> expected near 'end'

local function second(list)
  if list[1] then
    print(list[1]))                                 --! unexpected symbol near ')'
  else if list[2] then
    print(list[2])
  end
  print(#list)                                      --! 'end' expected (to close 'if' at line 9)
end
