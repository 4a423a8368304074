import { fileURLToPath } from 'node:url';
import * as cu from '@cu/array';
import { test } from '@cu/test/vitest';
import { sampleOf } from '@cu/testing';
import { hasTypeScript, typeErrorsIn } from '@cu/testing/types';
import { expect } from 'vitest';

const pathOf = (relative) => fileURLToPath(new URL(relative, import.meta.url));

/** Those of the packages below are checked here too, since starting the compiler is most of the cost. */
const misuses = [
  'programs/array-types.ts',
  'programs/operation-types.ts',
  'programs/standard-types.ts',
  'programs/statistics-types.ts',
  '../../kernel/test/support/typing.ts',
  '../../module/test/programs/typing.ts',
];

const integers = [8, 16, 32, 64].flatMap((bits) => [`int${bits}`, `uint${bits}`]);
const dtypes = ['bool', ...integers, 'float16', 'bfloat16', 'float32', 'float64', 'complex64', 'complex128'];
const operands = [...dtypes, 'true', '2', '3n', '0.5', '1e30', '{ re: 1, im: 2 }'];
const unary =
  `neg abs sign square reciprocal logicalNot bitwiseNot ceil floor trunc round exp exp2 expm1 log log2 log10 log1p
  sqrt rsqrt erf sigmoid softmax logSoftmax logSumExp sin cos tan asin acos atan sinh cosh tanh isNaN isInf isFinite real imag conj angle copy
  positive asinh acosh atanh signBit countNonzero diff cumulativeSum cumulativeProd nanSum nanProd nanMean nanVar nanStd nanCumsum nanCumprod`.split(
    /\s+/,
  );
const binary =
  `sub rsub mul rdiv floorDiv mod fmod rpow minimum maximum eq ne lt le gt ge logicalAnd logicalOr logicalXor
  bitwiseAnd bitwiseOr bitwiseXor leftShift rightShift hypot ldexp logAddExp copySign nextAfter isClose vecdot`.split(
    /\s+/,
  );

/** Every pair for the two rules that look at each operand, and the other methods with dtypes that tell the rules apart. */
const expressions = [
  ...dtypes.flatMap((a, turn) => sampleOf(operands, 4, turn).flatMap((b) => [`${a}.add(${b})`, `${a}.atan2(${b})`])),
  ...dtypes.flatMap((a) => [`${a}.div(${a})`, `${a}.pow(${a})`, `cu.complex(1, ${a})`]),
  ...dtypes.flatMap((a) =>
    ['abs()', 'angle()', 'sqrt()', 'modf()[1]', 'clip(int8, uint16)', 'clip(null, 0.5)'].map((call) => `${a}.${call}`),
  ),
  ...operands.map((b) => `cu.where(bool, 1, ${b})`),
  ...['bool', 'int16', 'complex64'].flatMap((a) => [
    ...unary.map((name) => `${a}.${name}()`),
    ...binary.map((name) => `${a}.${name}(${a})`),
  ]),
];

/** For each expression that is not refused, a line that compiles only if its static type is its `dtype`. */
function claims() {
  const arrays = dtypes.map((dtype) => cu.empty(0, dtype));
  return expressions.flatMap((expression) => {
    try {
      const { dtype } = new Function('cu', ...dtypes, `return ${expression}`)(cu, ...arrays);
      return `is<'${dtype}'>({ exactly: both(${expression}.dtype) });`;
    } catch (error) {
      if (!['CU_WRONG_DTYPE', 'CU_INVALID_ARGUMENT'].includes(error.code)) throw error;
      return [];
    }
  });
}

test.runIf(hasTypeScript)('static types agree with dtypes, and refuse misuse', () => {
  const lines = cu.scope(claims);
  expect(lines.length).toBeGreaterThan(0.8 * expressions.length);
  const text = [
    "import * as cu from '@cu/array';",
    ...dtypes.map((dtype) => `declare const ${dtype}: cu.NDArray<'${dtype}'>;`),
    'declare function both<const T>(value: T): NoInfer<(value: T) => T>;',
    'declare function is<T>(claim: { exactly: (value: T) => T }): void;',
    "// @ts-expect-error: a wrong claim\nis<'int8' | 'int16'>({ exactly: both(int8.neg().dtype) });",
    ...lines,
  ].join('\n');

  const claimsPath = pathOf('programs/claims.ts');
  expect(typeErrorsIn([claimsPath, ...misuses.map(pathOf)], { [claimsPath]: text })).toBe('');
});
