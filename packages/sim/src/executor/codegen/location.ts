// From an address operand to bytes in a view. Every instruction that touches memory does so through `locate`.

import type { Operand } from '@cu/ptx';
import type { AccessTraits } from '../checks/access-check.ts';
import type { Access } from '../interface.ts';
import { Accessor } from '../runtime/accessor.ts';
import { VIEW_NAMES } from '../runtime/storage.ts';
import type { MemoryVariable } from '../symbols/scope.ts';
import { named, type Operation } from './operation.ts';
import { translateAddress, translateSubscript } from './translation.ts';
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
  /** Whether it is a fixed place among the kernel's arguments. */
  readonly isUniform?: boolean;
}

/** A value of 64 bits is two elements of 32. A predicate that is passed to a function takes a byte. */
const shiftOf = (type: Type) => Math.log2(Math.min(Math.max(type.bits, 8), 32) / 8);
const viewOf = (storage: string, type: Type) => `${storage}.${VIEW_NAMES[shiftOf(type)]}`;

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

/** The value of the register or the variable in an address. A register may have only 32 bits. */
export function readBase(op: Operation, name: string): Value {
  const base = op.scope.find(name);
  return op.read(named(name), base?.kind === 'register' && base.bits < 64 ? U32 : U64);
}

/** What an instruction does at its address: to `length` values of `type`. */
interface AccessForm {
  readonly kind: Access['kind'];
  readonly space: Space | undefined;
  readonly type: Type;
  readonly length: number;
  readonly traits?: AccessTraits;
}

/** Checks the access of an address operand, and gives its place. */
export function locate(op: Operation, operand: Operand, { kind, space, type, length, traits }: AccessForm): Location {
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
      return { view: viewOf('t.params', type), index: `${start >> shift}`, mayBeLocal: false, isUniform: true };
    if (isSafe && base.declaration.space === 'param') return inFrame(start, type);
  }
  const accessor = new Accessor(kind, byteCount, shift, displacement, op.instruction.line, traits);
  const isChecked = op.linker.checks && home !== 'local' && home !== 'param';
  const check = isChecked ? op.code.bind(accessor.check) : undefined;
  const access = { code: op.code, accessor, space: home, check };
  const traced = { check, mayBeLocal: (home ?? 'local') === 'local' };
  if (op.subscript) return { ...translateSubscript(access, op.subscript), ...traced };
  const address = operand.base === undefined ? constant(U64, operand.offset) : readBase(op, operand.base);
  return { ...translateAddress(access, address), ...traced };
}

/** Expressions for the words of the value at `position` of a vector. */
function wordsAt({ view, index }: Location, type: Type, position: number): Value {
  const first = type.bits === 64 ? 2 * position : position;
  return { lo: `${view}[${index}+${first}]`, hi: `${view}[${index}+${first + 1}]` };
}

/** Reads a value. Bits above the type's are left as they come. */
export function load(op: Operation, location: Location, type: Type, position = 0): Value {
  const { lo, hi } = wordsAt(location, type, position);
  const fetch = (word: string) => (location.isUniform ? op.code.uniform(word) : op.code.temporary(word));
  return { lo: fetch(lo), hi: type.bits === 64 ? fetch(hi) : '0' };
}

/** Writes a value. */
export function store(op: Operation, location: Location, type: Type, value: Value, position = 0): void {
  const { lo, hi } = wordsAt(location, type, position);
  op.code.emit(`${lo}=${value.lo};${type.bits === 64 ? `${hi}=${value.hi};` : ''}`);
}

/** Lets the checks look at what a store or an atomic operation has left in memory. */
export function settle(op: Operation, { check }: Location): void {
  if (check) op.code.emit(`if(${check}.isUnsettled===true)${check}.settle(T);`);
}

/** Notes that the thread may be waiting for another, which outside shared memory may be in a block yet to start. */
export function notePoll(op: Operation, space?: Space): void {
  if (space !== 'shared') op.code.emit('t.block.polled=true;');
}
