// The code that turns an address into an index in a view. For speed it tests the range that the instruction's accessor
// has cached, and calls the accessor only for what lies outside.

import { PAGE_SHIFT } from '../checks/page.ts';
import type { Accessor } from '../runtime/accessor.ts';
import { VIEW_NAMES } from '../runtime/storage.ts';
import { SubscriptAccessor } from '../runtime/subscript-accessor.ts';
import type { MemoryVariable } from '../symbols/scope.ts';
import type { Subscript } from './subscripts.ts';
import type { Value } from './types.ts';
import type { Writer } from './writer.ts';

/** An access that is being compiled. */
interface CompiledAccess {
  readonly code: Writer;
  readonly accessor: Accessor;
  /** Absent for a generic address. */
  readonly space: MemoryVariable['space'] | undefined;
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

/** A statement that checks the access, at an offset that a variable holds. */
function see({ code, accessor, space, check }: CompiledAccess, shadow: string, offset: string): string {
  const full = `${check}.see(T,${shadow},${offset});`;
  if (accessor.check.isStrong) return full;
  const touch = code.bind(accessor.check.firstTouch);
  const warp = code.uniform('t.warp.order');
  const record = `${touch}.${accessor.kind}(${warp},t.lane,${offset},${accessor.unitShift})`;
  const conditions = [
    `${offset}>>>${PAGE_SHIFT}===${touch}.pageNumber`,
    // A global accessor changes its region only by way of `see`, which then lets go of the page.
    ...(space === 'global' ? [] : [`${shadow}===${touch}.shadow`]),
    // In a warp that has fenced, an access may be a hand-over.
    `${warp}.hasHandedOver===false`,
    record,
  ];
  return `if(!(${conditions.join('&&')}))${full}`;
}

/** Finds the address that has these words. */
export function translateAddress(access: CompiledAccess, { lo, hi }: Value): Translation {
  const { code, accessor, space, check } = access;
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
    check ? see(access, isGlobal ? `${name}.shadow` : code.uniform('t.block.shadow'), offset) : '',
    unitShift > shift ? `${index}<<=${unitShift - shift};` : '',
    `${view}=${isGlobal ? `${name}.region` : code.uniform(`t.block.shared.${VIEW_NAMES[shift]}`)}`,
  ];
  code.emit(`if(${isHit}){${onHit.join('')}}else{${index}=${asIndex(accessor, call('T'))};${view}=${name}.view}`);
  return { index, view };
}

/** Finds the address that a subscript stands for. */
export function translateSubscript(access: CompiledAccess, subscript: Subscript): Translation {
  const { code, accessor, space, check } = access;
  const { argument, constant } = subscript;
  const { register, isSigned = false, scale = accessor.byteCount } = subscript.index ?? {};
  const form = { space: space ? 'global' : 'generic', argument, isSigned, scale, constant } as const;
  const made = new SubscriptAccessor(accessor, form);
  const name = code.bind(made);
  const given = code.temporary(register ? code.read(register, 0) : '0');
  if (!code.hasRoom) return { index: code.temporary(`${name}.find(t,${given})`), view: code.temporary(`${name}.view`) };
  const index = code.variable();
  const scaled = made.stride === 1 ? given : `Math.imul(${given},${made.stride})`;
  const offset = code.variable();
  const checks = check ? `${offset}=${index}<<${accessor.shift};${see(access, `${name}.shadow`, offset)}` : '';
  code.emit(
    `if(${given}>=${name}.first&&${given}<=${name}.last){${index}=${name}.origin+${scaled}|0;${checks}}` +
      `else ${index}=${asIndex(accessor, `${name}.find(T,${given})`)};`,
  );
  return { index, view: code.temporary(`${name}.view`) };
}
