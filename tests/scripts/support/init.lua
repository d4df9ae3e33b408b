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

support.is_windows = package.config:sub(1, 1) == "\\"

local ERRORS = {
  EBADF = { "Bad file descriptor", 9, wasi = 8 },
  EINVAL = { "Invalid argument", 22, wasi = 28 },
  ENOENT = { "No such file or directory", 2, wasi = 44 },
}

-- The message and number of a system error. WASI, which has no shell, has numbers of its own.
function support.failure(name)
  local text, number = table.unpack(ERRORS[name])
  return text .. " " .. (os.execute() and number or ERRORS[name].wasi)
end

return support
