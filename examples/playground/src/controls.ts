// The keyboard and the pointer, as a script sees them while the canvas has the focus.

import type { Input } from "./messages";
import { HEIGHT, WIDTH } from "./painter";

/** `left`, `space`, `a` or `1`. Letters go by their places on a US keyboard, so that WASD stays together. */
function nameOf(event: KeyboardEvent): string {
  return event.code.replace(/^(Arrow|Key|Digit)/, "").toLowerCase();
}

export class Controls {
  #held = new Set<string>();
  /** A tap between two frames still counts for one. */
  #tapped = new Set<string>();
  #pointer: [number, number] = [WIDTH / 2, HEIGHT / 2];

  constructor(canvas: HTMLCanvasElement) {
    const press = (name: string): void => {
      this.#held.add(name);
      this.#tapped.add(name);
    };
    const follow = ({ offsetX, offsetY }: PointerEvent): void => {
      this.#pointer = [(offsetX * WIDTH) / canvas.clientWidth, (offsetY * HEIGHT) / canvas.clientHeight];
    };
    canvas.onkeydown = (event) => {
      // These stay the browser's.
      if (event.ctrlKey || event.metaKey || event.altKey || /^(Tab|F\d+)$/.test(event.code)) return;
      event.preventDefault();
      press(nameOf(event));
    };
    canvas.onkeyup = (event) => this.#held.delete(nameOf(event));
    canvas.onblur = () => this.#held.clear();
    canvas.onpointermove = follow;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      follow(event);
      press("pointer");
    };
    canvas.onpointerup = canvas.onpointercancel = () => this.#held.delete("pointer");
  }

  take(): Input {
    const keys = [...this.#held, ...this.#tapped];
    this.#tapped.clear();
    return { keys, pointer: this.#pointer };
  }
}
