// From operands to PTX, and from an instruction's result to a value.

import { literal } from './literal.ts';
import { checkInScope, traceError, tracing } from './trace.ts';
import { isInteger, type ScalarType, scalarTypes } from './types.ts';
import { type AnyValue, Value } from './value.ts';

/** The register of a value that is about to be used. */
export function registerOf(call: string, value: Value): string {
  const { scope, register } = value;
  checkInScope(call, 'a value', scope);
  return register;
}

/** An operand of `type`, as a register or as a constant. */
export function operandText(call: string, type: ScalarType, operand: unknown): string {
  if (operand instanceof Value) {
    if (operand.type === type) return registerOf(call, operand);
    throw traceError(
      `${call} needs a value of type ${type}, and was given one of type ${operand.type}.`,
      `Nothing is converted implicitly: write value.to('${type}').`,
    );
  }
  const text = literal(call, type, operand);
  // Few instructions take a constant for a predicate or a half.
  if (type === 'bool') return instruction(type, 'setp.ne.u32', text, '0').register;
  return scalarTypes[type].register === 'b16' ? instruction(type, 'mov.b16', text).register : text;
}

/** An operand of `type` as a value, which a constant is made into. */
export function valueFrom(call: string, type: ScalarType, operand: unknown): AnyValue {
  const text = operandText(call, type, operand);
  return operand instanceof Value ? operand : move(type, text);
}

/** Emits an instruction with a result of `type`. An operand is a value, or PTX as it stands. */
export function instruction<T extends ScalarType>(type: T, opcode: string, ...operands: (Value | string)[]): Value<T> {
  const texts = textsOf(opcode, operands);
  const trace = tracing(opcode);
  const register = trace.register(scalarTypes[type].register);
  trace.emit(opcode, register, ...texts);
  return new Value(type, register, trace.scope);
}

/** Emits an instruction that has no result. */
export function statement(opcode: string, ...operands: (Value | string)[]): void {
  tracing(opcode).emit(opcode, ...textsOf(opcode, operands));
}

/** A new register of `type` with the bits of `source`. */
export function move<T extends ScalarType>(type: T, source: Value | string): Value<T> {
  const { register } = scalarTypes[type];
  return instruction(
    type,
    `mov.${register === 'pred' || typeof source === 'string' ? register : bitsOf(type)}`,
    source,
  );
}

/** The untyped PTX type of a register of `type`, such as `b32`. */
export function bitsOf(type: ScalarType): string {
  return scalarTypes[type].register.replace('f', 'b');
}

/** Wraps the 32-bit result of arithmetic on a narrower integer. Other values are returned as they are. */
export function wrapped<T extends ScalarType>(value: Value<T>): Value<T> {
  const { type } = value;
  const { bytes, arithmetic, memory } = scalarTypes[type];
  return isInteger(type) && bytes < 4 ? instruction(type, `cvt.${arithmetic}.${memory}`, value) : value;
}

function textsOf(call: string, operands: readonly (Value | string)[]): string[] {
  return operands.map((operand) => (typeof operand === 'string' ? operand : registerOf(call, operand)));
}
