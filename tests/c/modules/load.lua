package.path, package.cpath = "./?.missing", "./?.so"

local function first_line(_, message) return (message:match("[^\n]*")) end

local sample, origin = require "sample"
print(origin, require "sample.part")
print(require "sample-2" ~= sample, require "old-sample" ~= sample)
print((select(2, pcall(require, "sample.absent")):match("no module[^\n]*")))
print(first_line(pcall(require, "misnamed")))
print(first_line(pcall(require, "broken")))

print(package.loadlib("./sample.so", "*"))
print(package.loadlib("./sample.so", "luaopen_sample_part")("called", "loadlib"))
print(package.loadlib("./sample.so", "luaopen_sample") == package.loadlib("./sample.so", "luaopen_sample"))
print(select(3, package.loadlib("./sample.so", "absent")), select(3, package.loadlib("./absent.so", "*")))

io.write("script, ")
sample.say("module,")
print("script")

local file <close> = io.tmpfile()
file:write("one ")
sample.append(file, "two ")
file:write("3 four\nfive")
file:seek("set")
print(file:read(4), sample.next_byte(file), file:read(3, "n"))
print(sample.next_byte(file), file:read("l", "a"))

local pipe = io.popen([[printf 'first\nsecond\n'; exit 3]])
print(pipe:read("l"), sample.next_byte(pipe), pipe:read("a"))
print(pipe:close())

print(coroutine.wrap(sample.try)(coroutine.yield))
KEPT = setmetatable({}, { __gc = sample.farewell })
sample.try(function() os.exit(true, true) end)
error("os.exit has returned")
