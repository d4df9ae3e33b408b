// A script as the fragment of a link, which no server gets to see.

const PREFIX = "#script=";
const MAX_SCRIPT_BYTES = 1 << 20;

export async function toFragment(source: string): Promise<string> {
  const stream = new Blob([source]).stream().pipeThrough(new CompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  return PREFIX + base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** Gives nothing if the fragment holds no script, and throws if that is damaged or too large. */
export async function fromFragment(fragment: string): Promise<string | undefined> {
  if (!fragment.startsWith(PREFIX)) return undefined;
  const base64 = fragment.slice(PREFIX.length).replaceAll("-", "+").replaceAll("_", "/");
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  let size = 0;
  const limit = new TransformStream<Uint8Array, Uint8Array>({
    transform(block, next) {
      size += block.length;
      if (size > MAX_SCRIPT_BYTES) throw new RangeError("the script is too large");
      next.enqueue(block);
    },
  });
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Response(stream.pipeThrough(limit)).text();
}
