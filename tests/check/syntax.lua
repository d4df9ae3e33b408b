local speed = = 1                                   --! unexpected symbol near '='
local function move(body, dt)
  if body.alive = true then                         --! 'then' expected near '='
    body.x++                                        --! syntax error near '+'
  elseif body.x != 0 && body.y != 0 then            --! 'then' expected near '!'
    print("lost, body.x)                            --! unfinished string
  end
  for i = 1, 3
    print(i)                                        --! 'do' expected near 'print'
  end
  if dt > 1 then
    dt = 1
  return dt                                         --! 'end' expected (to close 'if' at line 11)
end

fucntion draw(body)                                 --! syntax error near 'draw'
  // a comment, as C writes it: with words          --! unexpected symbol near '//'
  local path = "C:\games\new"                       --! invalid escape sequence
  local size = 12px                                 --! malformed number
  print(“curly quotes”)                             --! unexpected symbol near '“'
end

/* one comment,                                     --! unexpected symbol near '/'
   on two lines */
local colours = {
  red = 1
  green = 2,                                        --! '}' expected
  blue = ,                                          --! unexpected symbol near ','
}
local function twice()
  move(colours, 2
  move(colours, 3)                                  --! ')' expected
end
print(undefined_but_not_reported)
local record Ship { fuel = 1 }                      --! 'local record' declares a variable
