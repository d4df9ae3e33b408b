import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { test } from "node:test";
import { built, Client, launch, project } from "./support";

const CALLS = `local function double(n)
  local twice = n * 2
  return twice
end
local function quadruple(n)
  local twice = double(n)
  return double(twice)
end
local total = 0
for i = 1, 100 do
  total = total + quadruple(i)
end
print(total)
`;

test("the client's own scenario hits a breakpoint", async (t) => {
  const program = join(project(t, { "main.lua": "\uFEFF" + CALLS.replaceAll("\n", "\r\n") }), "main.lua");
  const client = new Client();
  await client.start();
  await client.hitBreakpoint({ program }, { path: program, line: 2 });
  await client.stop();
});

test("a program gets its arguments, and its output and status come back", async (t) => {
  const source = `print(..., os.getenv "MOOD", io.read()) io.stderr:write "é" os.execute "echo shell" os.exit(3)`;
  const client = await launch(t, source, [], { args: ["-x"], env: { MOOD: "calm" } });
  assert.equal(await client.where(), "exit 3");
  await client.take("terminated");
  ["-x\tcalm\tnil\n", "é", "shell\n"].forEach((part) => assert.ok(client.output.includes(part), client.output));
});

test("a launch that cannot start says why", async (t) => {
  const [folder, client] = [project(t, { "main.lua": "x = = 1" }), await Client.open(t)];
  const start = (settings: object): Promise<unknown> => client.customRequest("launch", { cwd: folder, ...settings });
  await assert.rejects(start({}), /'program' must be a string/);
  await assert.rejects(start({ program: "gone.lua" }), /cannot open gone.lua/);
  await assert.rejects(start({ program: "main.lua", options: ["--nonsense"] }), /--nonsense/);
  await client.configurationDoneRequest();
  await start({ program: "main.lua" });
  assert.equal(await client.where(), "exit 1");
  assert.match(client.output, /main.lua:1: unexpected symbol/);
});

for (const options of [[], ["-O0"], ["--dispatch", "loop"], ["--gc-stress"], ["--native", "all"], ["-e", "debug.sethook(function() end, 'l')"]]) {
  test(`steps go in, over and out with [${options}]`, async (t) => {
    const client = await launch(t, CALLS, [{ line: 11, condition: "i == 50" }], { options });
    assert.equal(await client.where(), "main chunk:11");
    assert.equal(await client.go("stepIn", "stepIn", "next", "next"), "quadruple:6 double:2 double:3 quadruple:7");
    assert.equal(await client.go("next", "next", "next", "next"), "main chunk:11 main chunk:10 main chunk:11 main chunk:10");
    assert.equal(await client.go("next", "stepIn", "next", "stepIn", "stepOut"), "main chunk:11 quadruple:6 quadruple:7 double:2 main chunk:11");
    assert.equal(await client.go("continue"), "exit 0");
    assert.equal(client.output, "20200\n");
  });
}

test("a breakpoint is hit in code that has long been hot", async (t) => {
  const source = `local function step(n)
  if n % 1000000 == 0 then
    return 2
  end
  return 1
end
local total = 0
for i = 1, 3000000 do total = total + step(i) end
print(total)
`;
  const client = await launch(t, source, [3]);
  for (const n of ["1000000", "2000000", "3000000"]) {
    assert.equal(n === "1000000" ? await client.where() : await client.go("continue"), "step:3");
    assert.equal(await client.value("n"), n);
  }
  assert.equal(await client.go("continue"), "exit 0");
  assert.equal(client.output, "3000003\n");
});

test("a request fails if the program dies before it answers", async (t) => {
  const client = await launch(t, CALLS, [13]);
  assert.equal(await client.where(), "main chunk:13");
  await assert.rejects(client.value(`os.execute "kill -9 $PPID"`), /the program has ended/);
  await client.take("terminated");
});

test("conditions, hit counts and log messages", async (t) => {
  const client = await launch(t, CALLS, [
    { line: 2, condition: "n > 190", hitCondition: "3" },
    { line: 6, hitCondition: "% 50", logMessage: "n is {n}, {#{n, n}} {nope.x} {" },
    { line: 13, condition: "total.x" },
  ]);
  assert.equal(await client.where(), "double:2");
  assert.equal(await client.value("n"), "196");
  assert.equal(await client.go("continue"), "main chunk:13");
  assert.match(client.output, /^n is 50, 2 <attempt to index a nil.*> \{\nn is 100, .*\nthe condition 'total.x' has failed: attempt/);
});

test("a breakpoint moves to code, or says what is wrong with it", async (t) => {
  const folder = project(t, { "main.lua": "local function f()\n  -- nothing\n  return 1\nend\n\nf()\n" });
  const client = await Client.open(t);
  const placed = await client.breakAt(join(folder, "main.lua"), [2, 5, 99, { line: 3, condition: "1 +" }, { line: 3, hitCondition: "often" }]);
  assert.deepEqual(placed.map((it) => it.verified && it.line), [3, 6, false, false, false]);
  assert.equal((await client.breakAt(join(folder, "gone.lua"), [1]))[0].verified, false);
});

test("each statement stops once, whatever the compiler makes of it", async (t) => {
  const source = `record Unit { hp: int = 3 }
function Unit:health()
  return self.hp
end
local n = 0
while n < 3 do
  n = n + math.max(1,
    0)
end
for _, it in ipairs { Unit {}, { hp = 1 }, Unit {} } do
  Unit.health(it)
end
for _ = 1, 3 do n = n + 1 end
local function close()
  local it <close> = setmetatable({}, { __close = function() end })
  return n
end
close()
`;
  const logged = [3, 6, 7, 10, 11, 13, 16].map((line) => ({ line, logMessage: `${line}` }));
  const client = await launch(t, source, logged);
  assert.equal(await client.where(), "exit 0");
  assert.equal(client.output.replaceAll("\n", " "), "6 7 6 7 6 7 6 10 10 11 3 10 11 3 10 11 3 10 13 13 13 13 16 ");
});

test("a hot loop can be paused, given a breakpoint and freed of it", async (t) => {
  const client = await launch(t, "local n = 0\nprint 'going'\nwhile not done do\n  n = n + math.floor(1.5)\nend\n", []);
  while (client.output === "") {
    await once(client, "output");
  }
  await client.pauseRequest({ threadId: 1 });
  assert.match(await client.where(), /main chunk:[34]/);
  assert.equal(client.lastStop.reason, "pause");
  const path = client.frames[0].source?.path ?? "";
  await client.breakAt(path, [{ line: 4, condition: "n > 0" }]);
  assert.equal(await client.go("continue"), "main chunk:4");
  const before = Number(await client.value("n"));
  await client.go("continue");
  assert.equal(Number(await client.value("n")), before + 1);
  await client.breakAt(path, []);
  await client.continueRequest({ threadId: 1 });
  await assert.rejects(client.stackTraceRequest({ threadId: 1 }), /running/);
  await client.evaluateRequest({ expression: "done = true" });
  assert.equal(await client.where(), "exit 0");
});

test("a breakpoint is hit in a function that machine code has inlined", async (t) => {
  const source = "local function one()\n  return 1\nend\nlocal n = 0\nwhile n > -1 do\n  n = n + one()\n  if n == 2e7 then print 'hot' end\nend\n";
  const client = await launch(t, source, []);
  while (client.output === "") {
    await once(client, "output");
  }
  const { result } = (await client.evaluateRequest({ expression: "arg[0]" })).body;
  await client.breakAt(result.slice(1, -1), [2]);
  assert.equal(await client.where(), "one:2");
  await client.value("n = -9", 1);
  assert.equal(await client.go("continue"), "exit 0");
});

const COROUTINES = `local function produce(limit)
  local made = 0
  coroutine.yield(made)
  made = made + 1
  coroutine.yield(made)
end
local first, second = coroutine.wrap(produce), coroutine.create(produce)
coroutine.resume(second, 22)
coroutine.resume(coroutine.create(produce))
first(11)
first()
first()
print "end"
`;

test("steps cross coroutines, and each has its stack", async (t) => {
  const client = await launch(t, COROUTINES, [10]);
  await client.where();
  assert.equal(await client.go("stepIn", "next", "next"), "produce:2 produce:3 produce:4");
  const { threads } = (await client.threadsRequest()).body;
  assert.deepEqual(threads.map((it) => it.name), ["main", "coroutine produce (running)", "coroutine produce (suspended)"]);
  const tops = await Promise.all(threads.map(async (it) => (await client.stackTraceRequest({ threadId: it.id })).body.stackFrames[0]));
  assert.deepEqual(tops.map((it) => it.line), [11, 4, 3]);
  await client.evaluateRequest({ expression: "made = limit + 1", frameId: tops[2].id });
  assert.deepEqual(await client.texts(await client.scope("Locals", tops[2].id)), { limit: "22", made: "23" });
  assert.equal(await client.go("next", "stepIn", "stepIn", "stepOut"), "produce:5 main chunk:12 produce:6 main chunk:13");
});

const FAILURES = `pcall(error, "quiet")
local function fail(what) error(what) end
pcall(fail, { code = 7 })
local function sort() table.sort({ 1, 2 }, function() return nil + 1 end) end
coroutine.wrap(sort)()
`;

test("an uncaught error stops once, where it is raised", async (t) => {
  const client = await launch(t, FAILURES, [], {}, ["uncaught"]);
  assert.equal(await client.where(), "function:4");
  const info = (await client.exceptionInfoRequest({ threadId: client.lastStop.threadId ?? 0 })).body;
  assert.match(`${client.lastStop.reason} ${info.breakMode} ${info.description}`, /^exception unhandled .*arithmetic on a nil/);
  assert.equal(await client.go("continue"), "exit 1");
});

test("caught errors stop if asked, and a step follows the error out", async (t) => {
  const client = await launch(t, FAILURES, [], {}, ["all"]);
  assert.equal(await client.where(), "main chunk:1");
  assert.equal(await client.go("continue"), "fail:2");
  assert.deepEqual(await client.texts(await client.scope("Error")), { code: "7" });
  assert.equal(await client.go("next"), "main chunk:4");
});

test("an overflowed stack comes in pages, and a spent limit leaves the debugger its own", async (t) => {
  const deep = await launch(t, "local function f(n) return 1 + f(n + 1) end\nf(1)", [], {}, ["uncaught"]);
  assert.equal(await deep.where(), "f:1");
  assert.equal(deep.frames.length, 1000);
  assert.equal(Number(await deep.value("n")), Number(await deep.value("n", 1)) + 1);
  for (const options of [["--max-steps", "50000"], ["--max-memory", "1M"]]) {
    const client = await launch(t, "local all = {}\nwhile true do all = { all } end", [], { options }, ["uncaught"]);
    assert.equal(await client.where(), "main chunk:2");
    assert.equal(await client.value("#all + #('x'):rep(1e5)"), "100001");
    assert.equal(await client.go("continue"), "exit 1");
  }
});

const VALUES = `record Ship { name: string, pos: vec3, target: Ship }
local touched = 0
local function touch() touched = touched + 1 end
local function show(ship, ...)
  local path, many = array.from("vec2", { vec2(1, 2.5) }), {}
  for i = 1, 2500 do many[i] = i end
  local sly = setmetatable({ ["a b"] = "é\\n\\255" }, { __index = touch, __tostring = touch, __len = touch, __pairs = touch, __newindex = touch })
  local path = path
  print(ship.pos.y, path[1].x, touched, #many, sly ~= nil)
end
local scout = Ship { name = "scout", pos = vec3(1, 2, 3) }
show(scout, "extra")
print(scout.name, level)
`;

test("values show as what they are, and looking runs no metamethod", async (t) => {
  const client = await launch(t, VALUES, [9]);
  await client.where();
  const locals = await client.list(await client.scope("Locals"));
  assert.deepEqual(Object.keys(locals), ["ship", "path (shadowed)", "many", "sly", "path", "...[1]"]);
  assert.equal(locals.ship.value, `Ship {name = "scout", pos = vec3(1, 2, 3)}`);
  assert.deepEqual([locals.ship.type, locals.path.value], ["Ship", "[vec2] (1) {vec2(1, 2.5)}"]);
  assert.deepEqual(await client.texts(locals.ship.variablesReference), { name: `"scout"`, pos: "vec3(1, 2, 3)", target: "nil" });
  assert.equal((await client.texts(locals.sly.variablesReference))[`["a b"]`], `"é\\n\\xFF"`);
  assert.deepEqual(await client.texts(locals.many.variablesReference, { filter: "indexed", start: 2498, count: 5 }), { "[2499]": "2499", "[2500]": "2500" });
  const rest = (await client.list(locals.many.variablesReference))["..."];
  assert.equal((await client.texts(rest.variablesReference))["[1001]"], "1001");
  assert.equal(await client.value("ship.pos.y", 0, "hover"), "2.0");
  await assert.rejects(client.value("sly.missing", 0, "hover"), /metamethod/);
  await assert.rejects(client.value("touch()", 0, "hover"), /only a variable/);
  assert.equal((await client.texts(await client.scope("Upvalues"))).touched, "0");
  assert.equal((await client.texts(await client.scope("Globals"))).print, "function (native)");
});

test("any frame can be evaluated in and set, within a budget", async (t) => {
  const client = await launch(t, VALUES, [9]);
  await client.where();
  await client.breakAt(client.frames[0].source?.path ?? "", [3]);
  const set = (variablesReference: number, name: string, value: string): Promise<unknown> => client.setVariableRequest({ variablesReference, name, value });
  const scope = await client.scope("Locals");
  const { ship, path } = await client.list(scope);
  await set((await client.list(ship.variablesReference)).pos.variablesReference, "y", "#many / 100");
  await set(path.variablesReference, "[1]", "vec2(7, 8)");
  await set(scope, "many", "{ ... }");
  await assert.rejects(set(ship.variablesReference, "name", "5"), /string/);
  await client.value("touch() scout.name = 'seen' level = 3 escaped = function() return scout end", 1);
  await client.customRequest("setExpression", { expression: "touched", value: "touched * 10", frameId: client.frames[0].id });
  assert.equal(await client.value("escaped(), ..."), `nil, "extra"`);
  await assert.rejects(client.value("while true do pcall(string.rep, 'x', 1e5) end"), /budget/);
  await assert.rejects(client.value("os.exit()"), /cannot end/);
  await assert.rejects(client.value("coroutine.yield()"), /yield/);
  await assert.rejects(client.value("1 +"), /unexpected|expected/);
  assert.equal(await client.go("continue"), "exit 0");
  assert.equal(client.output, "25.0\t7.0\t10\t1\ttrue\nseen\t3\n");
});

test("a folder of mods is launched as a game would load it", async (t) => {
  const folder = project(t, {
    "z/mod.toml": `name = "base"\nversion = "1.0"`,
    "z/main.lua": "record Unit { hp: int }\nsecret = 5\nreturn { Unit = Unit, half = function(n)\n  return n // 2\nend }",
    "a/mod.toml": `name = "herd"\nversion = "1.0"\ndependencies = ["base"]`,
    "a/main.lua": `record Unit from "base"\n-- a comment\nprint(require "base".half(8))`,
  });
  const client = await Client.open(t);
  await client.breakAt(join(folder, "z/main.lua"), [4]);
  await client.breakAt(join(folder, "a/main.lua"), [2]);
  await client.customRequest("launch", { program: folder });
  await client.configurationDoneRequest();
  assert.equal(await client.where(), "main chunk:3");
  assert.equal((await client.take("breakpoint")).body.breakpoint.line, 3);
  assert.equal(await client.go("continue"), "half:4");
  assert.deepEqual(client.frames.map((it) => it.source?.path), [join(folder, "z/main.lua"), join(folder, "a/main.lua")]);
  assert.deepEqual([await client.value("secret, io"), await client.value("secret", 1)], ["5, nil", "nil"]);
});

test("code from a string has a source, and entry and noDebug are kept to", async (t) => {
  const client = await launch(t, "local f = load 'local x = 1\\nreturn x'\nf()", [], { stopOnEntry: true });
  assert.equal(`${await client.where()} ${client.lastStop.reason}`, "main chunk:1 entry");
  await client.go("next", "stepIn");
  const sourceReference = client.frames[0].source?.sourceReference ?? 0;
  assert.equal((await client.sourceRequest({ sourceReference })).body.content, "local x = 1\nreturn x");
  await client.terminateRequest();
  await client.take("terminated");
  assert.equal(await (await launch(t, CALLS, [2], { noDebug: true })).where(), "exit 0");
});

test("a malformed message gets an error, and the session goes on", async (t) => {
  const [adapter, client] = [spawn(built("PERILUNE"), ["dap"]), new Client()];
  t.after(() => adapter.stdin.end());
  let received = "";
  adapter.stdout.on("data", (data) => (received += data));
  client.use(adapter.stdout, adapter.stdin);
  const framed = ["{", "[]", "7", "[".repeat(9999), `{"type":"request"}`, `{"type":"request","seq":900,"command":"threads","arguments":3}`];
  const bad = [...framed.map((it) => `Content-Length: ${it.length}\r\n\r\n${it}`), "Hello: there\r\n\r\n", "Content-Length: 99999999999999\r\n\r\n", "Content-Length: -1\r\n\r\nrest"];
  adapter.stdin.write(bad.join(""));
  await client.initializeRequest();
  assert.equal(received.split(`"success":false`).length - 1, bad.length);
  await client.customRequest("launch", { program: join(project(t, { "main.lua": "print 'on'" }), "main.lua"), stopOnEntry: true });
  await client.configurationDoneRequest();
  await client.where();
  for (const command of ["nonsense", "setBreakpoints", "stackTrace", "scopes", "variables", "setVariable", "evaluate", "source", "next"]) {
    for (const value of [undefined, -1, 1e9, "x"]) {
      const names = ["source", "threadId", "frameId", "variablesReference", "sourceReference"];
      await assert.rejects(client.customRequest(command, Object.fromEntries(names.map((name) => [name, value]))));
    }
  }
  assert.equal(await client.go("continue"), "exit 0");
});
