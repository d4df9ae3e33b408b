-- The assertions that scripts share.
local support = {}

local function joined(separator, ...)
  local texts = table.pack(...)
  for i = 1, texts.n do texts[i] = tostring(texts[i]) end
  return table.concat(texts, separator)
end

-- The values as text, with commas between them.
function support.list(...) return joined(",", ...) end

-- The values as text, with spaces between them, must be `expected`.
function support.same(expected, ...)
  local got = joined(" ", ...)
  if got ~= expected then error(got, 2) end
end

-- A call of a function with these arguments must fail with `expected` in its message, which is returned.
function support.fails(expected, ...)
  local ok, message = pcall(...)
  assert(not ok and message:find(expected, 1, true), message)
  return message
end

-- `f` must fail with all of the words in its message.
function support.fails_naming(f, ...)
  local ok, message = pcall(f)
  assert(not ok, "expected an error")
  for _, word in ipairs { ... } do assert(message:find(word, 1, true), message) end
end

return support
