-- Globals: a falling-block game with no locals at file level, as in fantasy consoles.
WIDTH, HEIGHT, PIECES = 10, 20, 9000
SHAPES = {
  { 0, 0, 1, 0, 2, 0, 3, 0 }, { 0, 0, 1, 0, 0, 1, 1, 1 }, { 0, 0, 1, 0, 2, 0, 1, 1 },
  { 0, 0, 0, 1, 0, 2, 1, 0 }, { 0, 0, 1, 0, 1, 1, 2, 1 }, { 0, 0, 0, 1, 0, 2, 0, 3 },
}
seed, score, games = 77, 0, 0

function rnd(n)
  seed = seed * 48271 % 2147483647
  return seed % n + 1
end

function reset()
  board = {}
  for i = 1, WIDTH * HEIGHT do board[i] = 0 end
  games = games + 1
end

function cell(x, y) return board[y * WIDTH + x + 1] end

function fits(x, y)
  for i = 1, 8, 2 do
    cx, cy = x + shape[i], y + shape[i + 1]
    if cx >= WIDTH or cy < 0 or cy < HEIGHT and cell(cx, cy) ~= 0 then return false end
  end
  return true
end

function clear_rows()
  for y = HEIGHT - 1, 0, -1 do
    full = true
    for x = 0, WIDTH - 1 do
      if cell(x, y) == 0 then full = false break end
    end
    if full then
      for i = y * WIDTH + 1, WIDTH * HEIGHT do board[i] = board[i + WIDTH] or 0 end
      score = score + 10
    end
  end
end

function drop()
  shape, best_x, best_y = SHAPES[rnd(#SHAPES)], 0, HEIGHT
  for x = 0, WIDTH - 1 do
    y = HEIGHT
    while fits(x, y - 1) do y = y - 1 end
    if y < best_y then best_x, best_y = x, y end
  end
  if best_y > HEIGHT - 5 then return reset() end
  for i = 1, 8, 2 do board[(best_y + shape[i + 1]) * WIDTH + best_x + shape[i] + 1] = 1 end
  score = score + math.max(1, math.floor(best_y / 4))
  clear_rows()
end

reset()
for _ = 1, PIECES do drop() end
print(string.format("%d %d", score, games))
