// Making pairs of 16-bit floats.

import { invalid } from '@cu/base';
import { registerFrom } from '../emit/instruction.ts';
import { packHalves, packRounded } from '../emit/packed.ts';
import { tracing } from '../emit/trace.ts';
import { type HalfOf, halfOf, isPacked, type PackedType } from '../emit/types.ts';
import { asValue, type Operand, Value } from './value.ts';

/** Two 16-bit floats as one value, of which `low` comes first in memory. A `float32` is rounded to the nearest. */
export function pack<T extends PackedType>(
  type: T,
  low: Operand<HalfOf<T>> | Value<'float32'>,
  high: Operand<HalfOf<T>> | Value<'float32'>,
): Value<T> {
  tracing('pack');
  if (!isPacked(type)) throw invalid('pack', "'float16x2' or 'bfloat16x2'", type);
  const half = halfOf[type];
  const isWide = (operand: unknown): operand is Value<'float32'> =>
    operand instanceof Value && operand.type === 'float32';
  if (isWide(low) && isWide(high)) {
    return asValue(packRounded(type, registerFrom('pack', 'float32', low), registerFrom('pack', 'float32', high)));
  }
  const narrowed = (operand: unknown) => registerFrom('pack', half, isWide(operand) ? operand.to(half) : operand);
  return asValue(packHalves(type, narrowed(low), narrowed(high)));
}
