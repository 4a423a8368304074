// From an address operand to bytes in a view. Every instruction that touches memory does so through `locate`.

import type { Operand } from '@cu/ptx';
import type { AccessTraits } from '../checks/access-check.ts';
import type { Access } from '../interface.ts';
import { Accessor } from '../runtime/accessor.ts';
import type { MemoryVariable } from '../symbols/scope.ts';
import { named, type Operation } from './operation.ts';
import { constant, type Type, U32, U64, type Value } from './types.ts';

type Space = MemoryVariable['space'];

const SPACES: Record<string, Space> = {
  global: 'global',
  const: 'global',
  shared: 'shared',
  'shared::cta': 'shared',
  'shared::cluster': 'shared',
  local: 'local',
  param: 'param',
  'param::entry': 'param',
  'param::func': 'param',
};

/** Hints to the caches. */
export const CACHE_HINTS = /^(nc|ca|cg|cs|lu|cv|wb|wt|L[12](::\w+)?)$/;

/** Expressions for a view of memory in the width of a type, and a checked index in it. */
export interface Location {
  readonly view: string;
  readonly index: string;
  /** Its `AccessCheck`, where it has one that is in use. */
  readonly check?: string;
  /** Whether it may be in the thread's own memory. */
  readonly mayBeLocal: boolean;
}

/** A value of 64 bits is two elements of 32. A predicate that is passed to a function takes a byte. */
const shiftOf = (type: Type) => Math.log2(Math.min(Math.max(type.bits, 8), 32) / 8);
const viewOf = (storage: string, type: Type) => `${storage}.${['bytes', 'halves', 'words'][shiftOf(type)]}`;

/** Takes the state space. An instruction without one has a generic address. */
export function takeSpace(op: Operation): Space | undefined {
  return SPACES[op.option(Object.keys(SPACES)) ?? ''];
}

/** Takes `.v2`, `.v4` or `.v8`, and gives 1 without. */
export function takeVectorLength(op: Operation): number {
  return Number(op.option(['v2', 'v4', 'v8'])?.slice(1) ?? 1);
}

/** A place in the frame, for a value of this type. */
export function inFrame(offset: number, type: Type): Location {
  return { view: viewOf('t.local', type), index: `(f.base+${offset}>>${shiftOf(type)})`, mayBeLocal: true };
}

/** What an instruction does at its address: to `length` values of `type`. */
interface Use {
  readonly kind: Access['kind'];
  readonly space: Space | undefined;
  readonly type: Type;
  readonly length: number;
  readonly traits?: AccessTraits;
}

/** Checks the access of an address operand, and gives its place. */
export function locate(op: Operation, operand: Operand, { kind, space, type, length, traits }: Use): Location {
  if (operand.kind !== 'address' || operand.rest.length > 0) return op.unsupported(`this address of ${op.spelling}`);
  const byteCount = (length * type.bits) / 8;
  const shift = shiftOf(type);
  const displacement = operand.base === undefined ? 0 : Number(BigInt.asIntN(64, operand.offset));
  const base = operand.base === undefined ? undefined : op.scope.find(operand.base);
  let home = space === 'param' && op.routine.declaration.kind === 'func' ? 'local' : space;
  if (base?.kind === 'variable') {
    home = base.space;
    const start = base.address + displacement;
    const isSafe = displacement >= 0 && displacement + byteCount <= base.layout.byteCount && start % byteCount === 0;
    if (isSafe && home === 'param')
      return { view: viewOf('t.params', type), index: `${start >> shift}`, mayBeLocal: false };
    if (isSafe && base.declaration.space === 'param') return inFrame(start, type);
  }
  const width = base?.kind === 'register' && base.bits < 64 ? U32 : U64;
  const { lo, hi } = operand.base === undefined ? constant(U64, operand.offset) : op.read(named(operand.base), width);
  const made = new Accessor(kind, byteCount, shift, displacement, op.instruction.line, traits);
  const accessor = op.code.bind(made);
  const address = home === undefined || home === 'global' ? `${lo},${hi}` : lo;
  const index = op.code.temporary(`${accessor}.${home ?? 'generic'}(t,${address})`);
  const isChecked = op.linker.checks && home !== 'local' && home !== 'param';
  const check = isChecked ? op.code.bind(made.check) : undefined;
  return { view: op.code.temporary(`${accessor}.view`), index, check, mayBeLocal: (home ?? 'local') === 'local' };
}

/** Expressions for the words of the value at `position` of a vector. */
function wordsAt({ view, index }: Location, type: Type, position: number): Value {
  const first = type.bits === 64 ? 2 * position : position;
  return { lo: `${view}[${index}+${first}]`, hi: `${view}[${index}+${first + 1}]` };
}

/** Reads a value. Bits above the type's are left as they come. */
export function load(op: Operation, location: Location, type: Type, position = 0): Value {
  const { lo, hi } = wordsAt(location, type, position);
  return { lo: op.code.temporary(lo), hi: type.bits === 64 ? op.code.temporary(hi) : '0' };
}

/** Writes a value. */
export function store(op: Operation, location: Location, type: Type, value: Value, position = 0): void {
  const { lo, hi } = wordsAt(location, type, position);
  op.code.emit(`${lo}=${value.lo};${type.bits === 64 ? `${hi}=${value.hi};` : ''}`);
}

/** Notes that the thread may be waiting for another, which outside shared memory may be in a block yet to start. */
export function notePoll(op: Operation, space?: Space): void {
  if (space !== 'shared') op.code.emit('t.block.polled=true;');
}
