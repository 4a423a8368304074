// Values side by side in 32-bit words, which is how vectors and shuffles move them.

import { registerOf } from '../emit/instruction.ts';
import { tracing } from '../emit/trace.ts';
import { isHalf, unsignedOf, type ValueType, valueTypes } from '../emit/types.ts';
import { type AnyValue, instruction, Value, valueFrom } from './value.ts';

/** A list of `N` things, if that is a constant. */
export type Tuple<V, N extends number, Sofar extends V[] = []> = number extends N
  ? V[]
  : Sofar['length'] extends N
    ? Sofar
    : Tuple<V, N, [...Sofar, V]>;

/** The most values that one load, store or operand of `asm` takes. */
export const maxVectorLength = 256;

/** The words that hold `values`, which are of one type, as memory would. */
export function toWords(values: readonly Value<ValueType>[]): Value<'uint32'>[] {
  const { bytes } = valueTypes[(values[0] as Value).type];
  if (bytes === 8) return values.flatMap(halvesOf);
  if (isHalf((values[0] as Value).type) && values.length % 2 === 0) {
    // The compiler joins this with the conversions that made the halves, where it would not join shifts.
    return Array.from({ length: values.length / 2 }, (_, pair) =>
      instruction('uint32', 'mov.b32', braced(values.slice(2 * pair, 2 * pair + 2))),
    );
  }
  const words: Value<'uint32'>[] = [];
  for (const [index, value] of values.entries()) {
    const bits = (value.type === 'bool' ? value : value.bitsAs(unsignedOf(value.type))).to('uint32');
    const shift = 8 * ((index * bytes) % 4);
    words.push(shift === 0 ? bits : (words.pop() as Value<'uint32'>).or(bits.shl(shift)));
  }
  return words;
}

/** The first `count` values of `type` that `words` hold. */
export function fromWords(type: ValueType, words: readonly Value<'uint32'>[], count: number): AnyValue[] {
  const { bytes } = valueTypes[type];
  return Array.from({ length: count }, (_, index) => {
    const first = Math.floor((index * bytes) / 4);
    if (bytes === 8) return instruction(type, 'mov.b64', braced(words.slice(first, first + 2)));
    const word = words[first] as Value<'uint32'>;
    const shift = 8 * ((index * bytes) % 4);
    const bits = bytes === 4 ? word : (shift === 0 ? word : word.shr(shift)).to(unsignedOf(type));
    return type === 'bool' ? bits.to(type) : bits.bitsAs(type);
  });
}

/** Values as one vector operand. */
export function braced(values: readonly Value<ValueType>[]): string {
  return `{${values.map((value) => registerOf('A vector', value)).join(', ')}}`;
}

/** New registers, for an instruction to fill. */
export function fresh<T extends ValueType>(type: T, count: number): Value<T>[] {
  const trace = tracing('A vector');
  return Array.from({ length: count }, () => new Value(type, trace.register(valueTypes[type].register), trace.scope));
}

function halvesOf(value: Value<ValueType>): Value<'uint32'>[] {
  const halves = fresh('uint32', 2);
  tracing('A vector').emit('mov.b64', braced(halves), valueFrom('A vector', value.type, value).register);
  return halves;
}
