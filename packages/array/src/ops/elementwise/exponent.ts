// NumPy refuses an integer to a negative power. An exponent that is an array is on the device, so a kernel checks it.

import { dtypes } from '@cu/base';
import { foundLate } from '../../codegen/device-check.ts';
import { chooseStream } from '../../core/choose-stream.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { refuseNegative } from './negative.ts';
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
    const stream = chooseStream(call, [base, exponent], options);
    using checked = refuseNegative('check_exponent', stream, exponent, (value) =>
      negativePower(call, value, foundLate),
    );
    return apply([base, checked], options);
  };
}

function needsCheck(call: string, base: unknown, exponent: unknown): exponent is NDArray {
  if (!isNDArray(exponent) || dtypes[exponent.dtype].kind !== 'int' || exponent.size === 0) return false;
  return isIntegral(rules.numeric(argumentOf(call, base, 0).type, exponent.dtype));
}
