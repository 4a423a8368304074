// The functions that PTX declares `.extern` and the driver supplies.

import { attached } from '../../util/collections.ts';
import { alignUp } from '../address-space.ts';
import { Accessor } from '../runtime/accessor.ts';
import type { CallSite, Code, Piece } from '../runtime/code.ts';
import { State, type Thread } from '../runtime/thread.ts';
import { formatPrint } from './print-format.ts';

const MAX_STRING_BYTES = 1 << 20;
const DRIVER_FUNCTION = /^(vprintf|malloc|free|__assertfail|__cxa_pure_virtual|(__)?cuda[A-Z]\w*)$/;
/** What a call counts for, which keeps a slice of them about as long as any other. */
const CALL_INSTRUCTIONS = 256;

/** Whether the driver has a function of this name, simulated or not. */
export function isSystemCall(name: string): boolean {
  return DRIVER_FUNCTION.test(name);
}

/** A step of a function of the host's. It is given the bits of the arguments, and may give those of a result. */
type Step = (thread: Thread, ...args: bigint[]) => bigint | undefined;

const joined = (lo = 0, hi = 0): bigint => (BigInt(hi >>> 0) << 32n) | BigInt(lo >>> 0);
const wordsOf = (bits: bigint): [lo: number, hi: number] => [
  Number(BigInt.asIntN(32, bits)),
  Number(BigInt.asIntN(32, bits >> 32n)),
];

/**
 * A function of the host's, in the shape of a compiled one. Each argument has 8 bytes of the frame, and the result
 * takes the place of the first. The thread pauses after each step, so that a warp's lanes keep together as on a GPU.
 */
function systemCall(paramCount: number, ...steps: Step[]): Code {
  const params = Array.from({ length: paramCount }, (_, index) => ({ offset: 8 * index, byteCount: 8 }));
  const pieceOf =
    (step: Step): Piece =>
    (thread, frame, count) => {
      const words = thread.local.words.subarray(frame.base / 4);
      const result = step(thread, ...params.map((_, index) => joined(words[2 * index], words[2 * index + 1])));
      if (result !== undefined) words.set(wordsOf(result));
      if (++frame.pc === steps.length) thread.leave();
      thread.state = State.paused;
      return count + CALL_INSTRUCTIONS;
    };
  const frame = { byteCount: 8 * paramCount, align: 8, params, results: params.slice(0, 1) };
  return { wordCount: 0, frame, pieces: steps.map(pieceOf) };
}

/** Each call reads memory as one instruction would, so that a bad pointer is reported once and at its line. */
const readersAt = attached(({ line }: CallSite) => {
  const reader = (byteCount: number) => new Accessor('read', byteCount, byteCount === 1 ? 0 : 2, 0, line);
  return { 1: reader(1), 4: reader(4), 8: reader(8) };
});

/** The C string at a generic address, with a character for each byte. */
function stringAt(thread: Thread, address: bigint, maxBytes = Infinity): string {
  const reader = readersAt(thread.frame.site)[1];
  const [lo, hi] = wordsOf(address);
  let text = '';
  while (text.length < Math.min(maxBytes, MAX_STRING_BYTES)) {
    const at = reader.reach('generic', thread, lo, hi, text.length);
    if (reader.view[at] === 0) break;
    text += String.fromCharCode((reader.view[at] as number) & 0xff);
  }
  return text;
}

/** The thread, at the line where it made the call. */
const callerOf = (thread: Thread) => thread.siteAt(thread.frame.site.line);

const print: Step = (thread, format, list) => {
  if (format === 0n) return -1n;
  let end = 0;
  const { text, argumentCount, flaw } = formatPrint(stringAt(thread, format), {
    next(byteCount) {
      const reader = readersAt(thread.frame.site)[byteCount];
      end = alignUp(end, byteCount) + byteCount;
      const at = reader.reach('generic', thread, ...wordsOf(list), end - byteCount);
      return joined(reader.view[at], byteCount === 8 ? reader.view[at + 1] : 0);
    },
    stringAt: (address, maxBytes) => stringAt(thread, address, maxBytes),
  });
  const { launch, sanitizer } = thread.block.grid;
  launch.services.print('stdout', text);
  if (flaw) {
    sanitizer?.note(
      'CU_SIM_BAD_FORMAT',
      () => [callerOf(thread)],
      (who) =>
        `${who} called printf with ${flaw}, for which a GPU prints garbage.\n` +
        'It knows the sizes h, l and ll (use %llu for a size_t), no * as a precision, and at most 32 arguments.',
    );
  }
  return BigInt(argumentCount);
};

const allocate: Step = (thread, byteCount) =>
  BigInt(thread.block.grid.launch.services.allocate(Number(byteCount), callerOf(thread)));

const free: Step = (thread, address): undefined => {
  const { launch, caching, sanitizer } = thread.block.grid;
  if (address === 0n) return;
  const region = launch.services.free(Number(address), callerOf(thread));
  if (region) sanitizer?.release(region);
  for (const accessor of caching.splice(0)) accessor.forget();
};

const printAssertion: Step = (thread, condition, file, line, within): undefined => {
  const { block, thread: index } = callerOf(thread);
  const place = `${stringAt(thread, file)}:${wordsOf(line)[0]}: ${stringAt(thread, within)}`;
  const text = `${place}: block: [${block}], thread: [${index}] Assertion \`${stringAt(thread, condition)}\` failed.\n`;
  thread.block.grid.launch.services.print('stderr', text);
};

const failAssertion: Step = (thread, condition, file, line, within) => {
  const textAt = (address: bigint) => Buffer.from(stringAt(thread, address), 'latin1').toString();
  const place = `${textAt(file)}:${wordsOf(line)[0]}, in ${textAt(within)}`;
  const deed = `failed the assertion \`${textAt(condition)}\`.`;
  return thread.fail('CUDA_ERROR_ASSERT', thread.frame.site.line, deed, `It is at ${place}.`);
};

/** The system calls that are simulated. */
export const SYSTEM_CALLS: ReadonlyMap<string, Code> = new Map([
  ['vprintf', systemCall(2, print)],
  ['malloc', systemCall(1, allocate)],
  ['free', systemCall(1, free)],
  ['__assertfail', systemCall(5, printAssertion, failAssertion)],
]);
