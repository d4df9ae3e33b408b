// What a script draws on. It is in the worker, so that no amount of drawing slows the page.

export const WIDTH = 480;
export const HEIGHT = 320;
/** Pixels to a unit, which keeps the picture sharp on dense screens. */
const SCALE = 2;
const MAX_TEXT = 1000;

export class Painter {
  #canvas = new OffscreenCanvas(WIDTH * SCALE, HEIGHT * SCALE);
  #context = this.#canvas.getContext("2d")!;
  #colour?: string;
  #hasDrawn = false;

  constructor() {
    this.#context.scale(SCALE, SCALE);
    this.#context.font = "14px ui-monospace, monospace";
    this.#context.textBaseline = "top";
  }

  readonly functions = {
    setColour: (name: string): boolean => {
      this.#hasDrawn = true;
      return name === this.#colour || this.#changeColour(name);
    },
    rect: (x: number, y: number, width: number, height: number): void => this.#context.fillRect(x, y, width, height),
    circle: (x: number, y: number, radius: number): void => {
      this.#context.beginPath();
      this.#context.arc(x, y, radius, 0, 2 * Math.PI);
      this.#context.fill();
    },
    line: (x: number, y: number, endX: number, endY: number): void => {
      this.#context.beginPath();
      this.#context.moveTo(x, y);
      this.#context.lineTo(endX, endY);
      this.#context.stroke();
    },
    text: (x: number, y: number, text: string): void => this.#context.fillText(text.slice(0, MAX_TEXT), x, y),
  };

  /** A canvas ignores what is no colour, so then two styles that differed still do. */
  #changeColour(name: string): boolean {
    const context = this.#context;
    [context.fillStyle, context.strokeStyle] = ["black", "white"];
    context.fillStyle = context.strokeStyle = name;
    const isColour = context.fillStyle === context.strokeStyle;
    this.#colour = isColour ? name : undefined;
    return isColour;
  }

  /** What has been drawn since the last picture, if anything. */
  takePicture(): ImageBitmap | undefined {
    const picture = this.#hasDrawn ? this.#canvas.transferToImageBitmap() : undefined;
    this.#hasDrawn = false;
    return picture;
  }
}
