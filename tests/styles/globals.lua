-- A fantasy-console game: all state and all functions are globals, and some appear late.
WIDTH, HEIGHT, GRAVITY = 128, 128, 0.25
for index, name in ipairs { "LEFT", "RIGHT", "JUMP" } do _G[name] = index end
x, y, dx, dy, score, frame = 64, 0, 0, 0, 0, 0
coins = {}

function pressed(button) return (frame // 20) % 3 + 1 == button end

function move()
  if pressed(LEFT) then dx = -1 elseif pressed(RIGHT) then dx = 1 end
  if pressed(JUMP) and grounded then dy, grounded = -4, nil end
  dy = dy + GRAVITY
  x, y = (x + dx) % WIDTH, y + dy
  if y > HEIGHT then y, dy, grounded = HEIGHT, 0, true end
end

function collect()
  for index = #coins, 1, -1 do
    if math.abs(coins[index].x - x) < 4 then
      table.remove(coins, index)
      score = score + 1
      if score == 50 then bonus = 2 end
    end
  end
  if #coins < 8 and not paused then coins[#coins + 1] = { x = frame * 37 % WIDTH } end
end

for _ = 1, 3000 do
  frame = frame + 1
  move()
  collect()
  score = score + (bonus and frame % 100 == 0 and bonus or 0)
end
print(score)
