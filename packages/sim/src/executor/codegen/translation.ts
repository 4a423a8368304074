// The code that turns an address into an index in a view. For speed it tests the range that the instruction's accessor
// has cached, and calls the accessor only for what lies outside.

import type { Accessor } from '../runtime/accessor.ts';
import { VIEW_NAMES } from '../runtime/storage.ts';
import { SubscriptAccessor } from '../runtime/subscript-accessor.ts';
import type { MemoryVariable } from '../symbols/scope.ts';
import type { Subscript } from './subscripts.ts';
import type { Value } from './types.ts';
import type { Writer } from './writer.ts';

type Space = MemoryVariable['space'];

/** An access that is being compiled. */
interface Access {
  readonly code: Writer;
  readonly accessor: Accessor;
  /** Absent for a generic address. */
  readonly space: Space | undefined;
  /** Its `AccessCheck`, where it has one that is in use. */
  readonly check: string | undefined;
}

/** Variables that hold a view, and a checked index in it. */
interface Translation {
  readonly view: string;
  readonly index: string;
}

/** Tells V8 that a call gives an int32, where it does: only an index of bytes can be larger. */
const asIndex = ({ shift }: Accessor, call: string) => (shift === 0 ? call : `${call}|0`);

/** Finds the address that has these words. */
export function translateAddress({ code, accessor, space, check }: Access, { lo, hi }: Value): Translation {
  const name = code.bind(accessor);
  const isGlobal = (space ?? 'global') === 'global';
  const call = (thread: string) => `${name}.${space ?? 'generic'}(${thread},${isGlobal ? `${lo},${hi}` : lo})`;
  if (!code.hasRoom || !(isGlobal || space === 'shared')) {
    return { index: code.temporary(call('t')), view: code.temporary(`${name}.view`) };
  }
  const { unitShift, shift, displacement } = accessor;
  const offset = code.temporary(isGlobal ? `${lo}-${name}.origin|0` : `${lo}+${displacement | 0}|0`);
  // The rotation takes a misaligned offset out of every range.
  const index = code.temporary(unitShift === 0 ? offset : `${offset}>>>${unitShift}|${offset}<<${32 - unitShift}`);
  const view = code.variable();
  const isHit = isGlobal
    ? `${hi}===${name}.hi&&${index}>=${name}.firstUnit&&${index}<=${name}.lastUnit`
    : `${index}>=${name}.firstSharedUnit&&${index}<=${name}.lastSharedUnit`;
  const onHit = [
    check ? `${check}.see(t,${isGlobal ? `${name}.shadow` : code.uniform('t.block.shadow')},${offset});` : '',
    unitShift > shift ? `${index}<<=${unitShift - shift};` : '',
    `${view}=${isGlobal ? `${name}.region` : code.uniform(`t.block.shared.${VIEW_NAMES[shift]}`)}`,
  ];
  code.emit(`if(${isHit}){${onHit.join('')}}else{${index}=${asIndex(accessor, call('T'))};${view}=${name}.view}`);
  return { index, view };
}

/** Finds the address that a subscript stands for. */
export function translateSubscript({ code, accessor, space, check }: Access, subscript: Subscript): Translation {
  const { argument, constant } = subscript;
  const { register, isSigned = false, scale = accessor.byteCount } = subscript.index ?? {};
  const made = new SubscriptAccessor(accessor, {
    space: space ? 'global' : 'generic',
    argument,
    isSigned,
    scale,
    constant,
  });
  const name = code.bind(made);
  const given = code.temporary(register ? code.read(register, 0) : '0');
  if (!code.hasRoom) return { index: code.temporary(`${name}.find(t,${given})`), view: code.temporary(`${name}.view`) };
  const index = code.variable();
  const scaled = made.stride === 1 ? given : `Math.imul(${given},${made.stride})`;
  const see = check ? `${check}.see(t,${name}.shadow,${index}<<${accessor.shift})` : '';
  code.emit(
    `if(${given}>=${name}.first&&${given}<=${name}.last){${index}=${name}.origin+${scaled}|0;${see}}` +
      `else ${index}=${asIndex(accessor, `${name}.find(T,${given})`)};`,
  );
  return { index, view: code.temporary(`${name}.view`) };
}
