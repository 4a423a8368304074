import type { Operation } from '../compile/operation.ts';
import type { Type, Value } from '../compile/types.ts';
import {
  CACHE_HINTS,
  letOthersRun,
  load,
  locate,
  ORDERS_AND_SCOPES,
  store,
  takeSpace,
  takeVectorLength,
} from './location.ts';
import { BITS, INTEGERS, type Row, row } from './row.ts';

const STORED = `b8 u8 s8 ${BITS} ${INTEGERS} f32 f64`;

function access(kind: 'read' | 'write'): Row['emit'] {
  return (op: Operation, type: Type) => {
    const space = takeSpace(op);
    const length = takeVectorLength(op);
    const has = (...names: string[]) => names.some((name) => op.modifiers.includes(name));
    // Pausing at volatile stores too keeps a warp in step, as old reductions without `__syncwarp` need.
    const pauses = has('volatile') || (kind === 'read' && has('relaxed', 'acquire', 'cv'));
    op.ignore(ORDERS_AND_SCOPES);
    op.ignore(CACHE_HINTS);

    const [data, address] = kind === 'read' ? [0, 1] : [1, 0];
    const elements = op.elements(data, length);
    const location = locate(op, op.operand(address), { kind, space, type, length });
    if (kind === 'read') {
      const values = elements.map((_, index) => load(op, location, type, index));
      for (const [index, element] of elements.entries()) op.write(element, type, values[index] as Value);
    } else {
      for (const [index, element] of elements.entries()) store(op, location, type, op.read(element, type), index);
    }
    if (pauses) letOthersRun(op, space);
  };
}

function hint(opcode: string): Row {
  return row(opcode, '', [0, 3], (op) => op.ignore(/./));
}

/** Loads and stores; and fences and prefetches, which have nothing to do where memory is always in order. */
export const MEMORY_ROWS: Row[] = [
  row('ld', STORED, [2, 3], access('read')),
  row('ldu', STORED, 2, access('read')),
  row('st', STORED, [2, 3], access('write')),
  hint('membar'),
  hint('fence'),
  hint('prefetch'),
  hint('prefetchu'),
];
