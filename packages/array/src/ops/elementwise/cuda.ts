// An operation from a CUDA C expression. It is compiled as a device function, which our own kernels call.

import { createHash } from 'node:crypto';
import { checkDType, checkOptions, cudaError, type DType, dtypes, invalid, isHalf } from '@cu/base';
import type { ScalarType } from '@cu/kernel';
import { type AnyValue, callFunction } from '@cu/kernel/internal';
import { compileSync } from '@cu/module/internal';
import { type PtxModule, parse } from '@cu/ptx';
import { definitionsOf } from '@cu/ptx/internal';
import { isPlainObject } from '../../core/arguments.ts';
import type { OperationDefinition } from './user.ts';

/**
 * How to make an operation of a CUDA C expression.
 *
 * The expression is compiled when the operation is made, and errors give the line in `expression` or in `preamble`.
 * Names such as `INFINITY`, `FLT_MAX` and `uint32_t` need no `#include`. Complex dtypes are refused. Products and sums
 * are rounded one by one: call `fmaf` or `fma` to round once.
 */
export interface ExpressionOptions<D extends DType = DType> {
  /** The name and the dtype of each operand, in order. A half is a `float` in the expression. */
  readonly inputs: Readonly<Record<string, DType>>;
  /** The dtype of the result. */
  readonly output: D;
  /** A name for the position in the result, counted in C order, which is a `long long`. */
  readonly index?: string;
  /** Source that goes before the expression, such as `__device__` functions. */
  readonly preamble?: string;
  /** What messages call it. */
  readonly name?: string;
}

const call = 'cu.elementwise';

/** C's integers by their bytes, which need no header. */
const cIntegers: Record<number, string> = { 1: 'char', 2: 'short', 4: 'int', 8: 'long long' };

/** Compiles an expression, now, so that a mistake in it is reported where it was written. */
export function fromCuda(expression: string, given: unknown): OperationDefinition {
  checkOptions(call, given, ['inputs', 'output', 'index', 'preamble', 'name']);
  const { inputs, output, index, preamble = '', name = call } = (given ?? {}) as ExpressionOptions;
  if (!isPlainObject(inputs)) throw invalid(call, `names and dtypes for "inputs", such as { x: 'float32' }`, inputs);
  if (typeof preamble !== 'string') throw invalid(call, 'a string for "preamble"', preamble);
  if (typeof name !== 'string') throw invalid(call, 'a string for "name"', name);
  const params = Object.entries(inputs);
  if (index !== undefined) params.push([index, 'int64']);
  for (const [param] of params) {
    if (typeof param !== 'string' || !/^[A-Za-z_]\w*$/.test(param)) throw invalid(call, 'names as in C', param);
  }
  const passed = params.map(([, dtype]) => cTypeOf(dtype)[1]);
  const [resultName, resultType] = cTypeOf(output);

  const source = [
    '#line 1 "preamble"',
    preamble,
    '#line 1 "inputs"',
    `static __device__ ${resultName} cu_expression(${params.map(([param, dtype]) => `${cTypeOf(dtype)[0]} ${param}`).join(', ')}) { return (`,
    '#line 1 "expression"',
    expression,
    '); }',
    `extern "C" __device__ ${cTypeOf(resultType)[0]} cu_entry(${passed.map((type, i) => `${cTypeOf(type)[0]} p${i}`).join(', ')}) {`,
    `  return cu_expression(${passed.map((_, i) => `p${i}`).join(', ')});`,
    '}',
  ].join('\n');
  // A fused kernel may call several expressions, so each one's names get a suffix.
  const suffix = createHash('sha256').update(source).digest('hex').slice(0, 12);
  const definitions = definitionsOf(compile(source), (symbol) => `${symbol}_${suffix}`);
  const prelude = [...definitions.values()].flatMap(({ declarations, text }) => [...declarations, text]);
  return {
    name,
    inputs: Object.values(inputs),
    usesIndex: index !== undefined,
    arity: params.length,
    trace(...elements) {
      const args = elements.map((element, i) => (element as AnyValue).to(passed[i] as ScalarType));
      return callFunction(`cu_entry_${suffix}`, resultType, args, prelude).to(output as ScalarType);
    },
  };
}

/** The C type of a dtype in the expression, and the type that it is passed as: at least 32 bits. */
function cTypeOf(dtype: DType): readonly [name: string, passed: ScalarType] {
  checkDType(call, dtype);
  const { kind, bytes, cType } = dtypes[dtype];
  if (kind === 'bool') return [cType, 'uint32'];
  if (kind === 'float') return isHalf(dtype) ? cTypeOf('float32') : [cType, dtype as ScalarType];
  const sign = kind === 'int' ? 'signed' : 'unsigned';
  if (kind !== 'complex') return [`${sign} ${cIntegers[bytes]}`, `${kind}${bytes === 8 ? 64 : 32}`];
  throw cudaError(
    'CU_WRONG_DTYPE',
    `${call} has no C type for ${dtype}.`,
    'Pass real() and imag(), or write a function of kernel values.',
  );
}

/** Without contraction, the bits do not depend on what the function is inlined into. */
function compile(source: string): PtxModule {
  const options = { name: 'elementwise.cu', relocatable: true, architectures: ['compute_75'], flags: ['--fmad=false'] };
  const [image] = compileSync(call, source, options).images;
  return parse(new TextDecoder().decode(image?.bytes));
}
