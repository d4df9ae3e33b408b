-- What the kernels below use. Each is one line, which gets `i` from 1 to 60 and two extra arguments.
local Point = {}
Point.__index = Point
local function point(x, y) return setmetatable({ x = x, y = y }, Point) end
function Point.__add(a, b) return point(a.x + b.x, a.y + b.y) end
function Point.__lt(a, b) return a.x < b.x end
function Point.__eq(a, b) return a.y == b.y end
function Point:norm() return math.sqrt(self.x * self.x + self.y * self.y) end
function Point:moved(by) return point(self.x + by, self.y) end
local Other = setmetatable({ norm = function(self) return self.y end }, Point)
Other.__index = Other
local shapes = { point(1, 2), setmetatable({ y = 1, x = 2 }, Other), setmetatable({ z = 0, x = 5, y = 6 }, Point), { x = 1, y = 1, norm = Point.norm } }
local proxy = setmetatable({}, { __index = function(_, key) return #key end, __newindex = function(_, _, value) shapes[1].x = value end })
record Body { pos: vec3, hp: int, alive: boolean, next: Body }
function Body:health() return self.hp end
local body, floats, bytes, places = Body {}, array.new("float", 8), array.new("u8", 8), array.new("vec3", 8)
local function own(x, class) return setmetatable({ x = x, y = 1, next = nil }, { __index = class }) end
local function lazy(by) return setmetatable({ 5 }, { __index = function(t, key) return key == "norm" and Point.norm or by end, __newindex = function(t, key, value) rawset(t, 1, value) end }) end
local function loud(n, ...) if n % 3 == 0 then return tostring(n), ... elseif n % 5 == 0 then return string.rep("x", n % 4) end return n end
local list, words, total, kept = { 1, 2, 3, 4, 5, 6, 7, 8 }, {}, 0, nil
for _, word in ipairs { "a", "b", "c" } do words[word] = 1 end
local function add(value) total = total + value return total end
local function both(a, b) return b, a end
local function count(...) return select("#", ...), ... end
local function last(...) return count(select(2, ...)) end
local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
local function sum_to(n) local sum = 0 for k = 1, n do sum = sum + k end return sum end
local up, down, around = {}, {}, {}
for k = 0, 19 do up[1000 + k], down[-k], around[k - 10] = k, k + 0.5, k end
--
local k = 1000 + i % (i < 40 and 20 or 22) up[k] = (up[k] or 0) + 1 if i == 45 then up[1005] = nil end return up[k], up[1005], up[k + (i > 55 and 1 << 32 or 0)]
local row = i > 30 and i % 2 == 0 and around or down local k = -(i % 10) row[k] = i == 50 and {} or row[k - 1] return type(row[k]), type(down[k])
local sum = 0 for k = -10, 9 do sum = sum + (tonumber(around[k]) or 0) around[k] = i ~= 40 and k + i or nil end if i == 50 then setmetatable(around, { __index = rawlen }) around[-4] = nil end return sum
local a, b = i * 3 // 7, -i % 5 return a, b, i / 4, i ^ 2, (i - 30) // (i % 3 + 1), i << 2, ~i, i % 2.5
local x = i > 30 and i + 0.5 or i return x * 2, x < 40, -x, math.floor(x), math.max(x, 20), math.abs(x - 45)
local sum = 0 for k = 1, i % 7 do for j = k, 1, -2 do sum = sum + j * k + sum_to(j) end end return sum
local sum = 0 for x = 0.5, i / 10 do sum = sum + x end for k = 1, i / 20 do sum = sum + k end return sum
local p = point(i, 1) + point(2, i) + shapes[1] return p.x, p:moved(2):norm(), p < shapes[1], p == shapes[1]
local p = point(i, 2) local pair = { first = p, p:moved(1) } if i % 9 == 0 then kept = pair end p.y = add(1) return pair[1].x, kept and kept.first.y
local shape = shapes[i % 4 + 1] shape.x = shape.x + 1 return shape:norm(), shape.z, shape.missing
local t = {} t.a = i t.b = t.a + 1 if i % 2 == 0 then t.c = 1 end kept = t return t.b, t.c
local object = shapes[3] object.late = i % 3 == 0 and i or nil proxy.any = i return object.late, proxy.four, shapes[1].x
local sum = 0 for k, v in ipairs(list) do list[k] = v + 1 sum = sum + v end return sum, #list, list[i % 12], list[0]
list[#list + 1] = i table.insert(list, i) return table.remove(list), #list
local sum = 0 for word, n in pairs(words) do words[word] = n + 1 sum = sum + n end for _, v in pairs(list) do sum = sum + v end return sum
local key = ("abc"):sub(i % 3 + 1, i % 3 + 1) words[key] = words[key] + key:byte() return words[key], key == "b", key .. i, #key
return both(add(i), both(i, "y"))
return last(i, ...)
local a, b, c = ... local t = { ... } return c, b, a, t[2], count(table.unpack(list, 1, i % 3))
return fib(i % 6)
local own = i local function bump() own = own + 1 return own end for _ = 1, 3 do own = own * 2 + bump() end return own
local v = vec3(i, 1, 2) * 0.5 + body.pos body.pos = v:normalize():cross(v + 1) + v:lerp(-v, 0.25) return v.y, v:dot(body.pos), v.zx, vec4(i) / 2
local b: Body = body b.hp = b.hp + 1 b.alive = i % 2 == 0 b.next = b local f: float = i return b.hp, b.alive, f, b:health(), Body.health({ hp = i })
local at = i % 8 + 1 floats[at] = i / 2 bytes[at] = i places[at] = vec3(i, 0, 1) local sum = 0 for _, x in ipairs(floats) do sum = sum + x end return sum, bytes[1], places[2], #bytes
local value = ({ 1, "s", false, 2.5, list })[i % 5 + 1] return type(value), value == 1, value == list, not value, value == nil
local function step(_, k) if k < 3 then return k + 1, k * i end end local sum = 0 for _, v in step, nil, 0 do sum = sum + v end return sum
local co = coroutine.wrap(function() for k = 1, 3 do coroutine.yield(add(k)) end end) return co() + co()
local function fail(n) return n > 40 and n + {} or debug.traceback("at") end return (select(2, xpcall(function() return (fail(i)) end, debug.traceback)))
local object = own(i, i % 3 == 0 and Other or Point) if i % 2 == 0 then object.next = kept end kept = own(1, Point) return object:norm(), object.next ~= nil, object.moved ~= nil
local t = lazy(i) t[i % 3] = i return t[1], t[i % 4], t.any, t:norm(), t[i + 0.5]
local function relay(n) local a, b = loud(n, n) if n % 4 == 0 then return loud(n + 1) end return b, a end return relay(i), debug.getinfo(1, "t").istailcall
local function where(n) if n % 2 == 0 then return debug.traceback() end return n end local function outer(n) return (where(n)) end return (outer(i))
local sum = 0 for k = 1, i % 5 do sum = sum + (k > 2 and 0.5 or k) end return sum, sum / 2, math.type(sum)
local x = (i - 30) * 1.5 return x % 3, x % 1, -x % 7.0, (x * 2 ^ 47) % 5, (x * 1e-322) % 1e7, (i * 3 - 2 ^ -47) % 3
