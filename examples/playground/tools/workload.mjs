// Runs one script for bench.mjs: node workload.mjs perilune|wasmoon SCRIPT. It prints the script's output,
// and the processor time from the start of the script, which includes V8's optimising of hot functions.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { LuaFactory } from "wasmoon";

import { Machine } from "../src/machine.mjs";

const [side, script] = process.argv.slice(2);
const source = readFileSync(script, "utf8");
let output = "";

async function perilune() {
  const module = await WebAssembly.compile(readFileSync(new URL("../dist/perilune.wasm", import.meta.url)));
  const machine = new Machine(module, { print: (text) => (output += text), fail: assert.fail });
  return () => machine.run(source);
}

async function wasmoon() {
  const lua = await new LuaFactory().createEngine();
  lua.global.set("print", (/** @type {string} */ line) => void (output += `${line}\n`));
  return () => lua.doStringSync(source);
}

const run = await (side === "perilune" ? perilune() : wasmoon());
const start = process.cpuUsage();
run();
const { user, system } = process.cpuUsage(start);
console.log(JSON.stringify({ output, seconds: (user + system) / 1e6 }));
