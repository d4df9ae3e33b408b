// The size of the module, and its speed on the plain workloads beside wasmoon, which is Lua 5.4 as
// WebAssembly: node tools/bench.mjs [ROUNDS]. It times the module in dist/.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";

import { compile, playground, root } from "./module.mjs";

const rounds = Number(process.argv[2] ?? 3);

/**
 * @param {string} side
 * @param {string} script
 * @returns {{ output: string, seconds: number }}
 */
function measure(side, script) {
  const words = [join(playground, "tools/workload.mjs"), side, script];
  return JSON.parse(execFileSync(process.execPath, words, { encoding: "utf8" }));
}

const folder = join(root, "bench/plain");
const ratios = readdirSync(folder).map((name) => {
  const [ours, theirs] = [[Infinity], [Infinity]];
  for (let round = 0; round < rounds; round++) {
    const [perilune, wasmoon] = ["perilune", "wasmoon"].map((side) => measure(side, join(folder, name)));
    assert.equal(perilune.output, wasmoon.output, name);
    ours.push(perilune.seconds);
    theirs.push(wasmoon.seconds);
  }
  const [best, theirBest] = [Math.min(...ours), Math.min(...theirs)];
  console.log(`${name.padEnd(16)}${best.toFixed(2)} s  ${theirBest.toFixed(2)} s  ${(best / theirBest).toFixed(2)}`);
  return best / theirBest;
});
const mean = ratios.reduce((product, ratio) => product * ratio) ** (1 / ratios.length);
console.log(`Perilune takes ${mean.toFixed(2)} of wasmoon's time, as a geometric mean (target 0.8)`);

for (const { compiler, most } of [
  { compiler: false, most: 250 },
  { compiler: true, most: 500 },
]) {
  const module = compile({ compiler });
  const [size, gzipped] = [module, gzipSync(module, { level: 9 })].map(({ length }) => Math.ceil(length / 1000));
  console.log(`${compiler ? "With" : "Without"} the compiler: ${size} kB, ${gzipped} kB gzipped (target ${most})`);
}
