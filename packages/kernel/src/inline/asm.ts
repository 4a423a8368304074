// Inline PTX with typed operands.

import { checkOptions, invalid } from '@cu/base';
import { baselinePtx } from '@cu/ptx/internal';
import type { Architecture } from '../emit/architectures.ts';
import { emit, registerOf } from '../emit/instruction.ts';
import { traceError, tracing } from '../emit/trace.ts';
import { checkType, isInteger, type ValueType, valueTypes } from '../emit/types.ts';
import { ConstPointer } from '../language/pointer.ts';
import { requireTarget } from '../language/target.ts';
import { TexelHandle } from '../language/textures.ts';
import { type AnyValue, Value, valueFrom } from '../language/value.ts';
import type { Variable } from '../language/variable.ts';
import { fresh, maxVectorLength, type Tuple } from '../language/words.ts';
import { type Binding, checkInline, placeholder } from './check.ts';
import { fullName, needOf } from './opcodes.ts';

/** The type of a result, or the type and the length of a vector of them. */
export type AsmResultType = ValueType | readonly [type: ValueType, length: number];

/** A register; a vector of them; the address of a pointer, in its own space; a handle; or an integer, as an immediate. */
export type AsmInput =
  Value<ValueType> | readonly Value<ValueType>[] | ConstPointer<ValueType> | TexelHandle | number | bigint;

/** The operands of inline PTX, each of which is `$name` in its text, and what it needs. */
export interface AsmOptions<Out extends Record<string, AsmResultType> = Record<string, AsmResultType>> {
  /** What it only reads. */
  readonly in?: Readonly<Record<string, AsmInput>>;
  /** The types of what it makes. */
  readonly out?: Out;
  /** Variables, or vectors of them, that it may both read and write. */
  readonly inOut?: Readonly<Record<string, Variable<ValueType> | readonly Variable<ValueType>[]>>;
  /** The oldest architecture that has its instructions, or with an `a` the only one. */
  readonly needs?: Architecture;
  /** The first version of PTX that has them, such as `'8.3'`, if that is later than 8.0. */
  readonly ptxVersion?: string;
}

/** A value, or a list of them, for each name in `out`. */
export type AsmResults<Out> = {
  -readonly [Name in keyof Out]: Out[Name] extends readonly [infer T extends ValueType, infer N extends number]
    ? Tuple<Value<T>, N>
    : Value<Out[Name] & ValueType>;
};

/** A value's register as the text sees it, and what brings a change of that back to the value. */
interface Operand {
  readonly register: string;
  readonly value: AnyValue;
  readonly finish?: () => void;
}

const call = 'asm';

/**
 * Adds PTX to the kernel, and returns its results. The text may have several statements, and registers and labels of its own.
 *
 * ```ts
 * const { low, high } = asm('mov.b64 {$low, $high}, $x;', { in: { x }, out: { low: 'uint32', high: 'uint32' } });
 * ```
 *
 * | option | holds | in the text |
 * |---|---|---|
 * | `in` | A value | A register of its size, or a predicate for a `bool`. There are none of 8 bits. |
 * | | A list of values | A vector, with its braces |
 * | | A pointer | Its address within its own space: 32 bits for shared memory, else 64 |
 * | | A texture or a surface | Its handle |
 * | | An integer or a bigint | An immediate. For a float, pass a `constant`. |
 * | `out` | A type, or `[type, length]` | A new register, or a vector of them |
 * | `inOut` | A `variable`, or a list of them | Its register, to read and write |
 * | `needs` | An architecture | |
 * | `ptxVersion` | The first PTX that has the instructions, such as `'8.3'`, if that is after 8.0 | |
 *
 * `needs` can be left out for instructions whose every form needs the same, such as `redux`, `cp.async`, `ldmatrix` and
 * `wgmma`.
 *
 * These are refused as the kernel is traced: bad syntax; an unknown opcode or name; an unused operand; a result that is
 * never written, or an input that is; a pointer in an instruction for another space; and, in the common arithmetic
 * instructions, a wrong count or size of operands. The rest, such as a wrong modifier, is `CUDA_ERROR_INVALID_PTX` when
 * the kernel loads.
 */
export function asm<const Out extends Record<string, AsmResultType> = Record<never, never>>(
  text: string,
  options?: AsmOptions<Out>,
): AsmResults<Out> {
  const trace = tracing(call);
  if (typeof text !== 'string' || !text.trim()) throw invalid(call, 'PTX as a string', text);
  checkOptions(call, options, ['in', 'out', 'inOut', 'needs', 'ptxVersion']);
  requireTarget(call, options?.needs, options?.ptxVersion);

  const bindings = new Map<string, Binding>();
  const operands: Operand[] = [];
  const results: [string, unknown][] = [];
  for (const role of ['in', 'inOut', 'out'] as const) {
    for (const [name, given] of entriesOf(role, options?.[role])) {
      if (bindings.has(`$${name}`))
        throw traceError(`${call} has two operands named ${name}.`, 'Put one that is read and written in "inOut".');
      const operand = role === 'out' ? resultFor(name, given) : given;
      if (role === 'out') results.push([name, operand]);
      bindings.set(`$${name}`, bind(role, name, operand, operands));
    }
  }

  // Line ends are kept, so that errors can give the line.
  const code = text.replace(/"[^"\n]*"|\/\/.*|\/\*[\s\S]*?\*\//g, (found) =>
    found[0] === '"' ? found : found.replace(/[^\n]+/g, ' '),
  );
  if (/[^\t\r\n -~]/.test(code)) throw invalid(call, 'ASCII outside its comments', text);
  for (const each of checkInline(code, bindings, options?.ptxVersion ?? baselinePtx)) {
    requireTarget(fullName(each), needOf(each));
    if (each.opcode === 'ret' || each.opcode === 'exit') trace.checkMayExit(each.opcode);
  }
  trace.locate();
  trace.enclose(() => trace.verbatim(code.replace(placeholder, (name) => bindings.get(name)?.text ?? name)));
  for (const { finish } of operands) finish?.();
  return Object.fromEntries(results) as AsmResults<Out>;
}

function entriesOf(role: Binding['role'], record: unknown = {}): [string, unknown][] {
  const isRecord =
    Object.prototype.toString.call(record) === '[object Object]' &&
    !(record instanceof Value || record instanceof ConstPointer);
  const entries = isRecord ? Object.entries(record as object) : [];
  if (isRecord && entries.every(([name]) => /^\w+$/.test(name))) return entries;
  throw invalid(call, `an object of operands, named as in C, for "${role}"`, record);
}

function resultFor(name: string, wanted: unknown): AnyValue | AnyValue[] {
  const [type, length, ...more] = Array.isArray(wanted) ? wanted : [wanted, 1];
  checkType(call, type);
  if (!Number.isInteger(length) || length < 1 || length > maxVectorLength || more.length > 0) {
    throw invalid(call, `a type, or a type and a length of up to ${maxVectorLength}, for the result ${name}`, wanted);
  }
  const values = fresh(type, length);
  return Array.isArray(wanted) ? values : (values[0] as AnyValue);
}

function bind(role: Binding['role'], name: string, given: unknown, operands: Operand[]): Binding {
  if (role === 'in') {
    if (Number.isSafeInteger(given) || (typeof given === 'bigint' && given >= -(2n ** 63n) && given < 2n ** 64n)) {
      return { role, text: `${given}`, isImmediate: true };
    }
    if (given instanceof TexelHandle) return bind(role, name, given.handleFor(call), operands);
    if (given instanceof ConstPointer) {
      const { space, base, byteOffset } = given.addressOf(call, 0);
      const address = byteOffset === 0 ? base : base.add(valueFrom(call, 'int32', byteOffset).to(base.type));
      return { ...bind(role, name, address, operands), space };
    }
  }
  const values: unknown[] = Array.isArray(given) ? [...given] : [given];
  // By its method, since the variable may be of another copy of the package.
  const isRight = (value: unknown): value is AnyValue => value instanceof Value && (role !== 'inOut' || 'set' in value);
  if (values.length === 0 || !values.every(isRight)) {
    if (role === 'inOut') throw invalid(call, `a variable(), or a list of them, for ${name} in "inOut"`, given);
    const remedy = "For a float or a boolean, write constant('float32', 0.5).";
    throw invalid(call, `a traced value, a list of them, a pointer or an integer for ${name}`, given, remedy);
  }
  const own = values.map((value) => operandOf(role, name, value));
  operands.push(...own);
  if (Array.isArray(given)) return { role, text: `{${own.map(({ register }) => register).join(', ')}}` };
  const [{ register, value }] = own as [Operand];
  const type = isShort(value.type) ? 'b16' : valueTypes[value.type as ValueType].register;
  return { role, text: register, type: { register: type, value: value.type } };
}

/** A 16-bit integer is kept in 32 bits, and PTX's instructions for it want a register of 16. */
function operandOf(role: Binding['role'], name: string, value: AnyValue): Operand {
  const type: ValueType = value.type;
  const register = registerOf(call, value);
  const { bytes, arithmetic, memory } = valueTypes[type];
  if (isInteger(type) && bytes === 1) {
    throw traceError(
      `${call} cannot take ${name} as ${type}, since PTX computes with 16 bits or more.`,
      'Use a wider type, with to().',
    );
  }
  if (!isShort(type)) return { register, value };
  const trace = tracing(call);
  const short = role === 'out' ? trace.register('b16') : emit('float16', 'cvt.u16.u32', value).register;
  const finish = (): void => trace.emit(`cvt.${arithmetic}.${memory}`, register, short);
  return { register: short, value, finish: role === 'in' ? undefined : finish };
}

function isShort(type: ValueType): boolean {
  return type === 'int16' || type === 'uint16';
}
