-- no-stress
-- A file that loads itself fails with a catchable error.
local path = os.tmpname()
package.path = path
for _, source in ipairs { "require 'itself'", ("dofile(%q)"):format(path) } do
  assert(io.open(path, "w")):write(source):close()
  local ok, message = pcall(dofile, path)
  assert(not ok and message:find("stack overflow"), message)
end
assert(os.remove(path))
