// The WebAssembly module, for the page's workers and for Node. `module/src` is the other side.

/** @typedef {"paused" | "waiting" | "ended" | "failed"} Status */
/** @typedef {{ from: number, to: number, message: string }} Mark Its positions count UTF-16 units. */

/**
 * What a script can reach.
 * @typedef {object} Host
 * @property {(text: string) => void} print
 * @property {(message: string) => void} fail
 * @property {(name: string) => boolean} setColour
 * @property {(x: number, y: number, width: number, height: number) => void} rect
 * @property {(x: number, y: number, radius: number) => void} circle
 * @property {(x: number, y: number, endX: number, endY: number) => void} line
 * @property {(x: number, y: number, text: string) => void} text
 * @property {(key: string) => boolean} isDown
 * @property {() => number[]} pointer
 */

/**
 * @typedef {object} Exports
 * @property {WebAssembly.Memory} memory
 * @property {(length: number) => number} reserve_chunk
 * @property {() => void} use_clock
 * @property {() => void} inspect
 * @property {() => number} start
 * @property {() => number} resume
 * @property {(seconds: number) => number} next_frame
 */

/** @type {Status[]} */
const STATUSES = ["paused", "waiting", "ended", "failed"];

/** @param {Uint8Array} bytes */
const decode = (bytes) => decoder.decode(bytes);
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export class Machine {
  #exports;
  /** @type {Uint8Array} */
  #chunk = new Uint8Array();
  /** @type {{ listing?: string, mark?: Mark }} */
  #inspection = {};

  /**
   * @param {WebAssembly.Module} module
   * @param {Partial<Host>} host What it lacks does nothing.
   */
  constructor(module, host) {
    /** @type {(start: number, length: number) => Uint8Array} */
    const bytes = (start, length) => new Uint8Array(this.#exports.memory.buffer, start, length);
    /** @type {(start: number, length: number) => string} */
    const string = (start, length) => decode(bytes(start, length));
    /** @param {number} offset */
    const position = (offset) => decode(this.#chunk.subarray(0, offset)).length;
    // One character may come in several writes.
    const output = new TextDecoder("utf-8", { ignoreBOM: true });
    /** @type {Record<string, (...values: number[]) => unknown>} */
    const page = {
      now: () => performance.timeOrigin + performance.now(),
      print: (start, length) => host.print?.(output.decode(bytes(start, length), { stream: true })),
      fail: (start, length) => host.fail?.(string(start, length)),
      list: (start, length) => (this.#inspection.listing = string(start, length)),
      mark: (from, to, start, length) =>
        (this.#inspection.mark = { from: position(from), to: position(to), message: string(start, length) }),
      set_colour: (start, length) => host.setColour?.(string(start, length)) ?? true,
      rect: (x, y, width, height) => host.rect?.(x, y, width, height),
      circle: (x, y, radius) => host.circle?.(x, y, radius),
      line: (x, y, endX, endY) => host.line?.(x, y, endX, endY),
      text: (x, y, start, length) => host.text?.(x, y, string(start, length)),
      is_down: (start, length) => host.isDown?.(string(start, length)) ?? false,
      pointer: (axis) => host.pointer?.()[axis] ?? 0,
    };
    const instance = new WebAssembly.Instance(module, { page });
    this.#exports = /** @type {Exports} */ (/** @type {unknown} */ (instance.exports));
  }

  useClock() {
    this.#exports.use_clock();
  }

  /** @param {string | Uint8Array} chunk */
  #send(chunk) {
    this.#chunk = typeof chunk === "string" ? new TextEncoder().encode(chunk) : chunk;
    const start = this.#exports.reserve_chunk(this.#chunk.length);
    new Uint8Array(this.#exports.memory.buffer).set(this.#chunk, start);
  }

  /**
   * Compiles a script, and gives its listing or its error.
   * @param {string} source
   */
  inspect(source) {
    this.#send(source);
    this.#inspection = {};
    this.#exports.inspect();
    return this.#inspection;
  }

  /**
   * Runs source or bytecode in a new VM.
   * @param {string | Uint8Array} chunk
   * @param {() => void} [onPause] It is called every few milliseconds meanwhile.
   */
  run(chunk, onPause) {
    this.#send(chunk);
    return this.#finish(this.#exports.start(), onPause);
  }

  /**
   * Calls the `frame` of a script that is waiting.
   * @param {number} seconds
   * @param {() => void} [onPause]
   */
  frame(seconds, onPause) {
    return this.#finish(this.#exports.next_frame(seconds), onPause);
  }

  /**
   * @param {number} status
   * @param {() => void} [onPause]
   */
  #finish(status, onPause) {
    while (STATUSES[status] === "paused") {
      onPause?.();
      status = this.#exports.resume();
    }
    return STATUSES[status];
  }
}
