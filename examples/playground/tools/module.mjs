// Builds the WebAssembly module.

import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const TRIPLE = "wasm32-unknown-unknown";

export const playground = fileURLToPath(new URL("..", import.meta.url));
export const root = resolve(playground, "../..");
const target = resolve(root, process.env.CARGO_TARGET_DIR ?? "target", "platforms");

/** The command that stands for `cargo rustc` for the target. */
function cargo() {
  const options = /** @type {const} */ ({ encoding: "utf8" });
  if (existsSync(execFileSync("rustc", ["--print", "target-libdir", "--target", TRIPLE], options).trim())) {
    return ["cargo", "rustc", "--target", TRIPLE];
  }
  console.error(`Rust lacks this target: "rustup target add ${TRIPLE}" adds it. Building it from source instead.`);
  return [join(root, "tests/platforms/cargo"), TRIPLE, "rustc"];
}

/**
 * Gives the module.
 * @param {{ compiler: boolean }} features
 */
export function compile({ compiler }) {
  const [program, ...words] = cargo();
  words.push("--locked", "--package", "perilune-playground", "--crate-type", "cdylib", "--target-dir", target);
  words.push("--config", join(playground, "module/web.toml"), "--profile", "web");
  if (!compiler) words.push("--no-default-features");
  execFileSync(program, words, { cwd: root, stdio: "inherit" });
  return readFileSync(join(target, TRIPLE, "web/perilune_playground.wasm"));
}
