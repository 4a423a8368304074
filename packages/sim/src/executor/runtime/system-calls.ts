// The functions that PTX declares `.extern` and the driver supplies.

import { Accessor } from './accessor.ts';
import type { Code } from './code.ts';
import type { Thread } from './thread.ts';

const MAX_STRING_BYTES = 4096;
const DRIVER_FUNCTION = /^(vprintf|malloc|free|__assertfail|__cxa_pure_virtual|(__)?cuda[A-Z]\w*)$/;

/** Whether the driver has a function of this name, simulated or not. */
export function isSystemCall(name: string): boolean {
  return DRIVER_FUNCTION.test(name);
}

/** The two words of an argument. */
type Argument = readonly [lo: number, hi: number];

/** A function of the host's, in the shape of a compiled one. Each argument has 8 bytes of the frame. */
function systemCall(paramCount: number, run: (thread: Thread, argument: (index: number) => Argument) => void): Code {
  const params = Array.from({ length: paramCount }, (_, index) => ({ offset: 8 * index, byteCount: 8 }));
  return {
    wordCount: 0,
    frame: { byteCount: 8 * paramCount, align: 8, params, results: [] },
    pieces: [
      (thread, frame, count) => {
        const word = (index: number) => thread.local.words[frame.base / 4 + index] as number;
        run(thread, (index) => [word(2 * index), word(2 * index + 1)]);
        thread.leave();
        return count + 1;
      },
    ],
  };
}

/** The C string at a generic address. */
function stringAt(thread: Thread, [lo, hi]: Argument): string {
  const accessor = new Accessor('read', 1, 0, 0, thread.frame.site.line);
  const bytes: number[] = [];
  for (let at = lo >>> 0; bytes.length < MAX_STRING_BYTES; at++) {
    const found = accessor.generic(thread, at | 0, hi + Math.floor(at / 2 ** 32));
    const byte = accessor.view[found] as number;
    if (byte === 0) break;
    bytes.push(byte);
  }
  return new TextDecoder().decode(Uint8Array.from(bytes));
}

/** The system calls that are simulated. */
export const SYSTEM_CALLS: ReadonlyMap<string, Code> = new Map([
  [
    '__assertfail',
    systemCall(5, (thread, argument) => {
      const [condition, file, within] = [0, 1, 3].map((index) => stringAt(thread, argument(index)));
      const [line] = argument(2);
      const deed = `failed the assertion \`${condition}\`.\n  It is at ${file}:${line}, in ${within}.`;
      thread.fail('CUDA_ERROR_ASSERT', thread.frame.site.line, deed);
    }),
  ],
]);
