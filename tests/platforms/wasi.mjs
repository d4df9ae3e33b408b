// Runs a WASI program with this process's files, environment and folder: node wasi.mjs PROGRAM ARG...
import { readFileSync } from "node:fs";
import { WASI } from "node:wasi";

// Importing "node:process" would open the standard streams, and so make pipes non-blocking.
const args = process.argv.slice(2);
const env = { ...process.env, PWD: process.cwd() };
const wasi = new WASI({ version: "preview1", args, env, preopens: { "/": "/" }, returnOnExit: true });
const program = new WebAssembly.Module(readFileSync(args[0]));
process.exitCode = wasi.start(new WebAssembly.Instance(program, { wasi_snapshot_preview1: wasi.wasiImport }));
