// Atomic operations: one instruction where the device has it, and else a loop of compare-and-swap.

import { invalid } from '@cu/base';
import { bitsOf } from '../emit/instruction.ts';
import { noOperator } from '../emit/operators.ts';
import { tracing } from '../emit/trace.ts';
import { isInteger, valueTypes } from '../emit/types.ts';
import { type Address, type AtomicOptions, load, opcodeOf, textOf } from './access.ts';
import { breakLoop, loopWhile, when } from './control.ts';
import { type AnyValue, instruction, move } from './value.ts';
import { variable } from './variable.ts';

/** PTX's names. */
export type AtomicOperation = 'add' | 'min' | 'max' | 'and' | 'or' | 'xor' | 'exch' | 'cas';

/** Does an atomic operation, and returns what was there before. */
export function atomic(
  call: string,
  operation: AtomicOperation,
  at: Address,
  operands: readonly AnyValue[],
  options?: AtomicOptions,
): AnyValue {
  const value = operands[0] as AnyValue;
  const { type } = value as { type: keyof typeof valueTypes };
  const { kind, bytes, arithmetic } = valueTypes[type];
  const isFloat = kind === 'float' || kind === 'packed';
  const isArithmetic = operation === 'add' || operation === 'min' || operation === 'max';
  const isSwap = operation === 'exch' || operation === 'cas';
  const exists = (isFloat && isArithmetic) || (bytes >= 4 && (isSwap || isInteger(type)));
  if (!exists) throw noOperator(call, type);
  if (at.space === 'local') throw invalid(call, 'global or shared memory', at.space);
  const opcode = opcodeOf(call, 'atom', at.space, options);
  const direct = (suffix: string): AnyValue =>
    instruction(type, `${opcode}.${operation}.${suffix}`, textOf(at), ...operands);

  if (!isArithmetic) return direct(bitsOf(type));
  // PTX has no signed 64-bit addition here, and the unsigned one gives the same bits.
  if (!isFloat) return direct(operation === 'add' ? arithmetic.replace('s64', 'u64') : arithmetic);
  // An ordered operation must write even what is there already, since others synchronise with that write.
  const maySkip = operation !== 'add' && (options?.order ?? 'relaxed') === 'relaxed';
  const bySwapping = (): AnyValue => swapUntilDone(call, opcode, at, value, (old) => old[operation](value), maySkip);
  if (operation !== 'add') return bySwapping();
  if (type === 'float32' || type === 'float64') return direct(arithmetic);
  const addHalves = (): AnyValue => direct(`noftz.${arithmetic}`);
  return arithmetic.startsWith('bf') ? tracing(call).byArchitecture(bySwapping, addHalves, 90) : addHalves();
}

/** Some thread's swap succeeds in each round, so none waits for another. Bits are compared, since a NaN equals nothing. */
function swapUntilDone(
  call: string,
  opcode: string,
  at: Address,
  { type }: AnyValue,
  update: (old: AnyValue) => AnyValue,
  maySkip: boolean,
): AnyValue {
  const bits = bitsOf(type);
  const old = variable(type, load(call, at, type, 1, { order: 'relaxed' })[0] as AnyValue);
  loopWhile(() => {
    const expected = old.get();
    const wanted = update(expected);
    if (maySkip) when(instruction('bool', `setp.eq.${bits}`, wanted, expected), breakLoop);
    old.set(instruction(type, `${opcode}.cas.${bits}`, textOf(at), expected, wanted));
    return instruction('bool', `setp.ne.${bits}`, old, expected);
  });
  return move(type, old);
}
