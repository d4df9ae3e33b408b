// What the page and its workers say to each other.

import type { Mark, Status } from "./machine.mjs";

/** The page shows only this many of the last characters that a script printed. */
export const MAX_OUTPUT = 50_000;

export interface Input {
  keys: string[];
  pointer: [number, number];
}

export type Request =
  | { kind: "inspect"; module: WebAssembly.Module; source: string }
  | { kind: "run"; module: WebAssembly.Module; source: string }
  | { kind: "frame"; seconds: number; input: Input };

export interface Inspection {
  source: string;
  listing?: string;
  mark?: Mark;
}

export type Report =
  | { kind: "output"; text: string }
  | { kind: "done"; status: Status; error?: string; picture?: ImageBitmap };
