-- `require` and the `package` library.
local support = require "support"
local same, fails = support.same, support.fails
for _, name in ipairs { "_G", "coroutine", "debug", "io", "math", "os", "package", "string", "table", "utf8" } do
  assert(require(name) == _G[name])
end
local slash = support.is_windows and "\\" or "/"
local function native(text) return (text:gsub("/", slash)) end
assert(package.config == slash .. "\n;\n?\n!\n-\n" and #package.searchers == 4)

package.preload.early = function(...) return table.concat({ ... }, " "), "dropped" end
same("early :preload: :preload:", require("early", "extra"))
same("early :preload:", require "early")
package.preload.silent = function() end
same("true :preload:", require "silent")
package.preload.stores = function(name) package.loaded[name] = "stored" end
same("stored :preload:", require "stores")
package.preload.broken = function() error("broken module") end
fails("broken module", require, "broken")
assert(package.loaded.broken == nil)

local base = os.tmpname()
local path = base .. "-module.lua"
package.path, package.cpath = base .. "-?.x;" .. base .. "-?.lua", base .. "-?.so"
assert(io.open(path, "w")):write("return {...}"):close()
local module, origin = require "module"
assert(module[1] == "module" and module[2] == path and origin == path and require "module" == module)
same(path, package.searchpath("mod_le", package.path, "_", "u"))
same(native "nil no file 'a/b.1'\n\tno file 'a/ba/b'", package.searchpath("a.b", "?.1;??"))
same("nil no file 'a.b'", package.searchpath("a.b", "?", ""))

package.loaded.module = nil
assert(io.open(path, "w")):write("="):close()
fails("error loading module 'module' from file '" .. path .. "':\n\t", require, "module")
assert(os.remove(path) and (support.is_windows or os.remove(base)))

package.path, package.cpath = "?.absent", "?.none"
package.searchers[5] = function(name) return "no luck with " .. name end
same(native "false module 'a.b' not found:\n\tno field package.preload['a.b']\n\tno file 'a/b.absent'\n\z
  \tno file 'a/b.none'\n\tno file 'a.none'\n\tno luck with a.b", pcall(require, "a.b"))
package.searchers[6] = function() return function(_, data) return data + 1 end, 41 end
same("42 41", require "custom")

package.path = nil
fails("'package.path' must be a string", require, "another")
package.searchers = nil
fails("'package.searchers' must be a table", require, "another")
