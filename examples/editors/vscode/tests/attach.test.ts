import assert from "node:assert/strict";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test, TestContext } from "node:test";
import { Client, Game, play, project } from "./support";

const QUEST = `local function quest(name)
  while true do
    task.wait_frames(3)
    visits = (visits or 0) + 1
  end
end
task.spawn(quest, "first")
task.spawn(quest, "second") say = "playing"
return { update = function(frame)
  local speed = 1
  if say then print(say) say = nil end
end }
`;

async function playQuest(t: TestContext): Promise<[Game, string]> {
  const folder = project(t, { "q/mod.toml": `name = "quest"\nversion = "1.0"`, "q/main.lua": QUEST });
  const game = await play(t, "RUST_GAME", folder);
  await game.prints("playing");
  return [game, join(folder, "q/main.lua")];
}

/** Straight to the game, or through the adapter as the extension does it. */
async function attach(t: TestContext, { port, token }: Game, isDirect = true): Promise<Client> {
  const client = await Client.open(t, isDirect ? port : undefined);
  await Promise.all([client.customRequest("attach", { port, token }), client.take("initialized")]);
  await client.configurationDoneRequest();
  return client;
}

test("a game admits only one client, with its token", async (t) => {
  const [game, path] = await playQuest(t);
  for (const token of [undefined, "", game.token.slice(0, -1), game.token + "0"]) {
    const client = await Client.open(t, game.port);
    await assert.rejects(client.evaluateRequest({ expression: "1" }), /must come first/);
    await assert.rejects(client.breakAt(path, [10]), /must come first/);
    await assert.rejects(client.customRequest("attach", { token }), /token/);
  }
  await assert.rejects(attach(t, { ...game, token: "wrong" }, false), /token/);
  const client = await attach(t, game);
  await assert.rejects(attach(t, game), /another debugger/);
  assert.equal((await client.evaluateRequest({ expression: "6 * 7" })).body.result, "42");
  await client.disconnectRequest();
  await attach(t, game);
});

test("steps cross waits, and stay in their script", async (t) => {
  const [game, path] = await playQuest(t);
  const client = await attach(t, game, false);
  await client.breakAt(path, [{ line: 3, condition: "name == 'second'" }]);
  assert.equal(await client.where(), "quest:3");
  await client.breakAt(path, []);
  const { threads } = (await client.threadsRequest()).body;
  assert.deepEqual(threads.map((it) => it.name), ["main", "coroutine quest (running)", "coroutine quest (waiting)"]);
  for (const step of ["next", "stepIn"]) {
    assert.equal(await client.go(step), "quest:4");
    assert.equal(await client.value("name"), `"second"`);
    while ((await client.go("next")) !== "quest:3");
  }
});

test("breakpoints survive a reload", async (t) => {
  const [game, path] = await playQuest(t);
  const client = await attach(t, game);
  await client.breakAt(path, [{ line: 11, condition: "speed == 2" }, { line: 7, hitCondition: "1", condition: "visits" }]);
  await client.pauseRequest({ threadId: 1 });
  await client.where();
  await client.value("visits = 0");
  writeFileSync(path, QUEST.replace("speed = 1", "speed = 2"));
  assert.equal(await client.go("continue", "next", "continue"), "main chunk:7 main chunk:8 update:11");
});

for (const isDirect of [true, false]) {
  test(`a client that vanishes leaves the game running (${isDirect ? "direct" : "adapter"})`, async (t) => {
    const [game, path] = await playQuest(t);
    const client = await attach(t, game, isDirect);
    await client.breakAt(path, [10, 11]);
    await client.where();
    await client.value("say = 'still here'");
    client.vanish();
    await game.prints("still here");
    const next = await attach(t, game, isDirect);
    game.process.kill();
    await (isDirect ? once(game.process, "exit") : next.take("terminated"));
  });
}

test("a game in C is debugged alike", async (t) => {
  const folder = project(t, { "scripts/game.lua": "function update(frame)\n  return (through_c(function()\n    return frame > 1e9\n  end))\nend" });
  const [game, path] = [await play(t, "C_GAME", join(folder, "scripts/game.lua")), join(folder, "scripts/game.lua")];
  const client = await Client.open(t, game.port);
  await client.customRequest("attach", { token: game.token });
  await client.breakAt(path, [3]);
  assert.equal(await client.where(), "function:3");
  assert.deepEqual(client.frames.map((it) => [it.name, it.source?.path]), [["function", path], ["through_c [native]", undefined], ["update", path]]);
  await client.value("frame = 2e9", 2);
  await client.continueRequest({ threadId: 1 });
  await client.take("terminated");
  await game.prints("closed with 0 bytes");
});
