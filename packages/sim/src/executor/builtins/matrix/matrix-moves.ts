// `ldmatrix`, `stmatrix` and `movmatrix` move matrices of 8 by 8 elements of 16 bits. In registers each lane has two
// neighbours of a row. In shared memory, row `r` of matrix `i` is at the address that lane `8 * i + r` has in `a`.

import { Accessor } from '../../runtime/accessor.ts';
import type { Collective, Warp } from '../../runtime/warp.ts';
import { type RegisterSlots, setWord, taintIn } from './register-matrix.ts';
import { wholeWarp } from './whole-warp.ts';

/** Up to four matrices, row by row. */
const elements = new Uint16Array(4 * 64);
const taints = new Int32Array(4 * 64);

/** Where the first of a lane's two elements is, and how far on the second. */
const placeOf = (lane: number, transposes: boolean): number => (transposes ? (lane >> 2) + 16 * (lane & 3) : 2 * lane);
const stepOf = (transposes: boolean): number => (transposes ? 8 : 1);

function toRegisters({ threads }: Warp, slots: RegisterSlots, transposes: boolean): void {
  for (const thread of threads) {
    for (let matrix = 0; matrix < slots.words.length; matrix++) {
      const low = 64 * matrix + placeOf(thread.lane, transposes);
      const high = low + stepOf(transposes);
      const pair = (elements[low] as number) | ((elements[high] as number) << 16);
      setWord(thread, slots, matrix, pair, (taints[low] || taints[high]) as number);
    }
  }
}

function fromRegisters({ threads }: Warp, slots: RegisterSlots, transposes: boolean): void {
  for (const thread of threads) {
    for (let matrix = 0; matrix < slots.words.length; matrix++) {
      const low = 64 * matrix + placeOf(thread.lane, transposes);
      const high = low + stepOf(transposes);
      const pair = thread.frame.words[slots.words[matrix] as number] as number;
      elements[low] = pair;
      elements[high] = pair >> 16;
      taints[low] = taints[high] = taintIn(thread, slots, matrix);
    }
  }
}

/** One `ldmatrix` or `stmatrix`. */
export function transferMatrices(
  kind: 'read' | 'write',
  slots: RegisterSlots,
  transposes: boolean,
  line: number,
): Collective {
  const accessor = new Accessor(kind, 16, 1, 0, line, { elementBytes: 2, settles: true });
  const { check } = accessor;
  return wholeWarp(kind === 'read' ? 'ldmatrix' : 'stmatrix', (warp, lanes) => {
    if (kind === 'write') fromRegisters(warp, slots, transposes);
    for (const thread of warp.threads.slice(0, 8 * slots.words.length)) {
      const at = accessor.shared(thread, thread.a);
      const { view } = accessor;
      for (let column = 0, place = 8 * thread.lane; column < 8; column++, place++) {
        if (kind === 'write') view[at + column] = elements[place] as number;
        else {
          elements[place] = view[at + column] as number;
          taints[place] = check.uninitialized & (1 << column) ? check.taint(thread, column, false) : 0;
        }
      }
      if (check.isUnsettled) check.settle(thread);
    }
    if (kind === 'read') toRegisters(warp, slots, transposes);
    // A row's access counts as one lane's, but all have waited for it.
    warp.order?.synchronize(lanes, warp.live);
  });
}

/** One `movmatrix`. */
export function transposeMatrix(target: RegisterSlots, source: RegisterSlots): Collective {
  return wholeWarp('movmatrix', (warp) => {
    fromRegisters(warp, source, false);
    toRegisters(warp, target, true);
  });
}
