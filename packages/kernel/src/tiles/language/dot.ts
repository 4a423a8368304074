// The product of two tiles: its checks, and the choice among `wgmma`, `mma` and plain arithmetic.

import { checkFlag, checkOptions } from '@cu/base';
import { traceError } from '../../emit/trace.ts';
import { isHalf, isInteger, type ScalarType, valueTypes } from '../../emit/types.ts';
import { Variable } from '../../language/variable.ts';
import { distributionOf } from '../plan/distribution.ts';
import type { TileProgram } from '../plan/program.ts';
import type { Product, Sums } from '../product/factors.ts';
import { multiplyByMma, suitsMma } from '../product/mma.ts';
import { multiplyPlainly } from '../product/plain.ts';
import { multiplyByWgmma, suitsWgmma } from '../product/wgmma.ts';
import { type Contents, inRegisters, onConsumers, sharedOf, showShape } from './contents.ts';

/** How to multiply tiles. */
export interface DotOptions {
  /** Lets tensor cores multiply float32, whose factors they round to 10 bits after the point. */
  readonly tf32?: boolean;
}

/** The type in which products of `T` are summed. */
export type SumType<T extends ScalarType> = T extends 'float64'
  ? 'float64'
  : T extends 'float16' | 'bfloat16' | 'float32'
    ? 'float32'
    : 'int32';

function sumTypeOf(call: string, a: Contents, b: Contents): ScalarType {
  const { type } = a;
  if (type !== b.type) {
    throw traceError(
      `${call} cannot multiply ${type} by ${b.type}.`,
      "Nothing is converted implicitly: write tile.to('...').",
    );
  }
  if (a.shape[1] !== b.shape[0] || [...a.shape, ...b.shape].includes(1)) {
    throw traceError(
      `${call} cannot multiply tiles of the shapes ${showShape(a.shape)} and ${showShape(b.shape)}.`,
      'The first needs as many columns as the second has rows. With a side of 1, use mul() and sum().',
    );
  }
  if (valueTypes[type].kind === 'float') return type === 'float64' ? type : 'float32';
  if (isInteger(type) && valueTypes[type].bytes <= 4) return 'int32';
  throw traceError(`${call} multiplies floats, and integers of up to 32 bits, and was given ${type}.`);
}

/** Adds `a b` to the variables of `into`, or else makes a tile of it. */
export function dotTiles(
  call: string,
  a: Contents,
  b: Contents,
  into: Contents | undefined,
  options?: DotOptions,
): Contents {
  checkOptions(call, options, ['tf32']);
  const { tf32 = false } = options ?? {};
  checkFlag(call, 'tf32', tf32);
  const type = sumTypeOf(call, a, b);
  const shape = [a.shape[0], b.shape[1]] as const;
  if (into && (into.type !== type || `${into.shape}` !== `${shape}`)) {
    throw traceError(
      `${call} cannot add a ${showShape(shape)} product in ${type} to a ${showShape(into.shape)} tile of ${into.type}.`,
    );
  }
  return onConsumers(call, into ? [a, b, into] : [a, b], (program) => {
    const { trace, plan, survey } = program;
    const distribution = distributionOf(program);
    const newSum = (): Variable => new Variable(type, trace.register(valueTypes[type].register), trace.scope);
    const result =
      into ??
      inRegisters(
        program,
        shape,
        distribution.rows(shape[0]).steps.map(() => distribution.columns(shape[1]).steps.map(newSum)),
      );
    if (plan) multiply(program, a, b, { sums: result.elements as Sums, isFresh: !into }, tf32);
    else {
      survey.factors.add(a.type);
      for (const { loaded } of [a, b]) if (loaded?.site) loaded.site.needsShared = true;
      survey.needsWholeRows ||= isHalf(a.type) && !a.loaded;
      // The survey has no instructions for a product, so a comment puts its operands into the fingerprint.
      trace.verbatim(
        `// ${[a, b, result].map((each) => each.elements?.[0]?.[0]?.register ?? each.loaded?.shared.base.register)} ${tf32}`,
      );
    }
    return result;
  });
}

function multiply(
  program: TileProgram,
  left: Contents,
  right: Contents,
  target: Pick<Product, 'sums' | 'isFresh'>,
  tf32: boolean,
): void {
  const { arch = 0, usesWgmma } = program.plan ?? {};
  const { type } = left;
  const b = sharedOf(program, right).transposed();
  const usesTensorCores = suitsMma(arch, type, b) && (type !== 'float32' || tf32);
  const a = (usesTensorCores && isHalf(type) && left.elements) || sharedOf(program, left);
  const product = { program, type, a, b, ...target };
  if (!usesTensorCores) multiplyPlainly(product);
  else if (usesWgmma && suitsWgmma(a) && suitsWgmma(b)) multiplyByWgmma(product);
  else multiplyByMma(product);
}
