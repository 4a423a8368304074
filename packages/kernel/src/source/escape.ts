// What code that is not read may do with the values that it is given.

import { type Abstract, type Atom, union, unknown } from './abstract.ts';
import type { Scope } from './scope.ts';

/** Reads a call of code that is not read, which may do anything with what it is given. */
export function callUnknown(given: readonly Abstract[], scope: Scope): Abstract {
  escapeInto(union(...given), scope);
  return [unknown];
}

/** Notes that code which is not read has `value`: it may use it, change it, or call it any number of times. */
export function escapeInto(value: Abstract, scope: Scope, seen = new Set<Atom>()): void {
  const { reading } = scope;
  reading.effects++;
  reading.step(value.length);
  for (const atom of value) {
    if (seen.has(atom)) continue;
    seen.add(atom);
    if (atom.kind === 'traced') reading.mistakes.use([atom]);
    else if (atom.kind === 'closure') {
      reading.atAnyTime(() =>
        escapeInto(reading.call([atom], [], scope, { more: [unknown], isFromUnreadCode: true }), scope, seen),
      );
    } else if (atom.kind === 'compound') {
      for (const cell of [atom.rest, ...atom.cells.values()]) {
        // What was there before the trace holds only such things, unless the trace has added to it.
        const held = atom.real ? cell.value.filter((each) => each.kind !== 'compound' || !each.real) : cell.value;
        escapeInto(held, scope, seen);
      }
      if (!atom.real) reading.widen(atom.rest, [unknown]);
      atom.length = undefined;
    }
  }
}
