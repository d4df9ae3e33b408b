// The module in dist/, under Node: this is the test of wasm32-unknown-unknown.

import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { Machine } from "../src/machine.mjs";
import { playground, root } from "../tools/module.mjs";

const module = new WebAssembly.Module(readFileSync(join(playground, "dist/perilune.wasm")));

/** These need files, other options, or the main thread, where the module runs a task. */
const NEEDS_COMMAND = /os\.tmpname|main, is_main|only: (O0|32-bit|unix)/;

/**
 * @param {string | Uint8Array} chunk
 * @param {{ clock?: boolean }} [settings]
 */
function run(chunk, { clock = true } = {}) {
  let output = "";
  const machine = new Machine(module, { print: (text) => (output += text), fail: assert.fail });
  if (clock) machine.useClock();
  assert.equal(machine.run(chunk), "ended");
  return output;
}

/**
 * A Lua literal of the bytes of a file.
 * @param {string} path
 */
const quoted = (path) => `"${Array.from(readFileSync(path), (byte) => `\\${String(byte).padStart(3, "0")}`).join("")}"`;

const support = `package.preload.support = load(${quoted(join(root, "tests/scripts/support/init.lua"))})`;
for (const folder of ["tests/scripts", "tests/cases"]) {
  for (const name of readdirSync(join(root, folder)).filter((name) => name.endsWith(".lua"))) {
    const path = join(root, folder, name);
    const skip = NEEDS_COMMAND.test(readFileSync(path, "utf8")) && "it needs the command";
    test(name, { skip }, () => {
      const expected = path.replace(/lua$/, "expected");
      const output = run(`${support} screen, input = nil assert(load(${quoted(path)}, "@${name}"))()`);
      assert.equal(output, existsSync(expected) ? readFileSync(expected, "utf8") : "");
    });
  }
}

test("a compiled file from another platform runs", () => {
  const golden = join(root, "tests/golden/format1");
  assert.equal(run(readFileSync(join(golden, "bundle-64.plb"))), readFileSync(join(golden, "bundle.expected"), "utf8"));
});

test("what needs a clock says so until the host supplies one", () => {
  for (const call of ["os.time", "os.clock", "os.date"]) {
    assert.match(run(`print(pcall(${call}))`, { clock: false }), /^false\t.*there is no clock/);
  }
  assert.equal(run("print(os.date('%F', os.time { year = 2000, month = 2, day = 30 }))", { clock: false }), "2000-03-01\n");
  const before = Math.floor(Date.now() / 1000);
  assert.ok(Number(run("print(os.time())")) >= before - 1);
});

test("what needs files or commands fails clearly", () => {
  for (const call of ["io.open 'a'", "io.tmpfile()", "os.remove 'a'", "loadfile 'a'", "pcall(os.tmpname)"]) {
    assert.match(run(`print(${call})`), /^(nil|false)\t.*this platform has no file system/);
  }
  assert.match(run("print(io.popen 'ls')"), /^nil\t.*not supported/);
  assert.equal(run("print(os.execute(), os.getenv 'PATH', io.read())"), "false\tnil\tnil\n");
});

test("a script that takes too much memory gets an error", () => {
  assert.equal(run("print(pcall(string.rep, 'x', 1 << 29))"), "false\tnot enough memory\n");
  assert.match(run("print(pcall(string.rep, 'x', (1 << 32) + 1))"), /^false\t/);
});

test("the game can be won, and lost", () => {
  for (const [follows, ending] of /** @type {const} */ ([[true, /^You win!\t1500\n/], [false, /^Game over/]])) {
    let [output, ballX] = ["", 0];
    const machine = new Machine(module, {
      print: (text) => (output += text),
      fail: assert.fail,
      circle: (x) => (ballX = x),
      isDown: (key) => key === "space",
      pointer: () => [follows ? ballX + 20 * Math.sin(ballX) : 0, 0],
    });
    machine.run(readFileSync(join(playground, "scripts/bricks.lua")));
    for (let frame = 0; frame < 60 * 600 && output === ""; frame++) machine.frame(1 / 60);
    assert.match(output, ending);
  }
});
