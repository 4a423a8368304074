// From an address operand to bytes in a view. Every instruction that touches memory does so through `locate`.

import type { Operand } from '@cu/ptx';
import { named, type Operation } from '../compile/operation.ts';
import { constant, type Type, U32, U64, type Value } from '../compile/types.ts';
import type { Access } from '../interface.ts';
import type { MemoryVariable } from '../load/scope.ts';
import { Accessor } from '../runtime/accessor.ts';
import { State } from '../runtime/thread.ts';

type Space = MemoryVariable['space'];

const SPACES: Record<string, Space> = {
  global: 'global',
  const: 'global',
  shared: 'shared',
  'shared::cta': 'shared',
  local: 'local',
  param: 'param',
  'param::entry': 'param',
  'param::func': 'param',
};

/** Threads run one at a time and see every store at once, so no order or scope is ever too weak. */
export const ORDERS_AND_SCOPES = /^(weak|volatile|relaxed|acquire|release|acq_rel|sc|mmio|cta|cluster|gpu|gl|sys)$/;
/** Hints to the caches. */
export const CACHE_HINTS = /^(nc|ca|cg|cs|lu|cv|wb|wt|L[12](::\w+)?)$/;

/** Expressions for a `DataView` and a checked offset in it. */
export interface Location {
  readonly view: string;
  readonly offset: string;
}

/** Takes the state space. An instruction without one has a generic address. */
export function takeSpace(op: Operation): Space | undefined {
  return SPACES[op.option(Object.keys(SPACES)) ?? ''];
}

/** Takes `.v2`, `.v4` or `.v8`, and gives 1 without. */
export function takeVectorLength(op: Operation): number {
  return Number(op.option(['v2', 'v4', 'v8'])?.slice(1) ?? 1);
}

/** A place in the frame. */
export function inFrame(offset: number): Location {
  return { view: 't.local', offset: `f.base+${offset}` };
}

/** Checks the access of an address operand, and gives its place. */
export function locate(
  op: Operation,
  operand: Operand,
  space: Space | undefined,
  access: Omit<Access, 'address'>,
): Location {
  if (operand.kind !== 'address' || operand.rest.length > 0) return op.unsupported(`this address of ${op.spelling}`);
  const { kind, byteCount } = access;
  const displacement = operand.base === undefined ? 0 : Number(BigInt.asIntN(64, operand.offset));
  const base = operand.base === undefined ? undefined : op.scope.find(operand.base);
  let home = space === 'param' && op.routine.declaration.kind === 'func' ? 'local' : space;
  if (base?.kind === 'variable') {
    home = base.space;
    const start = base.address + displacement;
    const isSafe = displacement >= 0 && displacement + byteCount <= base.layout.byteCount && start % byteCount === 0;
    if (isSafe && home === 'param') return { view: 't.block.grid.params', offset: `${start}` };
    if (isSafe && base.declaration.space === 'param') return inFrame(start);
  }
  const type = base?.kind === 'register' && base.bits < 64 ? U32 : U64;
  const { lo, hi } = operand.base === undefined ? constant(U64, operand.offset) : op.read(named(operand.base), type);
  const accessor = op.code.bind(new Accessor(kind, byteCount, displacement, op.instruction.line));
  const address = home === undefined || home === 'global' ? `${lo},${hi}` : lo;
  const offset = op.code.temporary(`${accessor}.${home ?? 'generic'}(t,${address})`);
  return { view: op.code.temporary(`${accessor}.view`), offset };
}

/** Reads element `index` at a location. */
export function load(op: Operation, { view, offset }: Location, type: Type, index = 0): Value {
  const at = (byte: number) => `${offset}+${(index * type.bits) / 8 + byte}`;
  const lo = op.code.temporary(`${view}.getInt${Math.min(type.bits, 32)}(${at(0)},true)`);
  return { lo, hi: type.bits === 64 ? op.code.temporary(`${view}.getInt32(${at(4)},true)`) : '0' };
}

/** Writes element `index` at a location. */
export function store(op: Operation, { view, offset }: Location, type: Type, value: Value, index = 0): void {
  const at = (byte: number) => `${offset}+${(index * type.bits) / 8 + byte}`;
  op.code.emit(`${view}.setInt${Math.min(type.bits, 32)}(${at(0)},${value.lo},true);`);
  if (type.bits === 64) op.code.emit(`${view}.setInt32(${at(4)},${value.hi},true);`);
}

/** Ends the thread's turn after an access by which it may be waiting for another thread, in this space. */
export function letOthersRun(op: Operation, space: Space | undefined): void {
  op.code.suspend(`t.state=${State.paused};${space === 'shared' ? '' : 't.block.polled=true;'}`);
}
