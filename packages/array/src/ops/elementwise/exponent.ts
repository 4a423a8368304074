// NumPy refuses an integer to a negative power. An exponent that is an array is on the device, so a kernel checks it.

import { dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { type IntegerType, variable, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { Addressing } from '../../codegen/addressing.ts';
import { CheckArgument, foundLate, reportBadValue } from '../../codegen/device-check.ts';
import { chooseStream } from '../../core/choose-stream.ts';
import { isNDArray, type NDArray, produce } from '../../core/ndarray.ts';
import { launchGridStride, paramGroup } from '../../schedule/grid-stride.ts';
import { argumentOf } from './operand.ts';
import { type Operator, operator } from './operate.ts';
import { isIntegral, rules } from './rules.ts';
import { negativePower, power, powersByExponent } from './special.ts';

/** Applies a power to a base and an exponent. The result of a negative integer exponent fails when it is read. */
export function powerOperator(call: string): Operator {
  const apply = operator(power(call));
  const fixed = new Map<unknown, Operator>(powersByExponent(call).map(([value, each]) => [value, operator(each)]));
  return ([base, exponent], options) => {
    const applyFixed = fixed.get(exponent);
    if (applyFixed) return applyFixed([base, exponent], options);
    if (!needsCheck(call, base, exponent)) return apply([base, exponent], options);
    using checked = checkedCopy(call, chooseStream(call, [base, exponent], options), exponent);
    return apply([base, checked], options);
  };
}

function needsCheck(call: string, base: unknown, exponent: unknown): exponent is NDArray {
  if (!isNDArray(exponent) || dtypes[exponent.dtype].kind !== 'int' || exponent.size === 0) return false;
  return isIntegral(rules.numeric(argumentOf(call, base, 0).type, exponent.dtype));
}

function checkedCopy(call: string, stream: StreamState, exponent: NDArray): NDArray {
  const dtype = exponent.dtype as IntegerType;
  const addressing = Addressing.of(exponent);
  const check = new CheckArgument((bits) => negativePower(call, BigInt.asIntN(64, bits), foundLate));
  return produce(stream, exponent.shape, dtype, (copy) =>
    launchGridStride(stream, {
      name: 'check_exponent',
      count: copy.size,
      indexType: addressing.indexType,
      groups: { arrays: paramGroup([`${dtype}*`, `const ${dtype}*`, 'uint64*'], [copy, exponent, check]), addressing },
      trace(params, each) {
        const [target, source, slot] = params.arrays;
        const least = variable('int64', 0);
        each((position) => {
          const value: AnyValue = source.at(addressing.offsets(params.addressing, position)[0]);
          least.set(least.min(value.to('int64')));
          return () => target.set(position, value);
        });
        when(least.lt(0), () => reportBadValue(slot, least.to('uint64')));
      },
    }),
  );
}
