// Making values: constants, variables and choices.

import { invalid } from '@cu/base';
import { operandText, registerOf, statement } from '../emit/instruction.ts';
import { choose } from '../emit/operators.ts';
import { tracing } from '../emit/trace.ts';
import { checkType, type Literal, type ScalarType, type ValueType, valueTypes } from '../emit/types.ts';
import { asValue, move, type Operand, Value } from './value.ts';

/** A value that can be set. Each use reads what it holds at that point of the kernel. */
export class Variable<T extends ValueType = ScalarType> extends Value<T> {
  /** `this = value` */
  set(value: Operand<T>): void {
    const call = 'variable.set';
    const opcode = `mov.${valueTypes[this.type].register}`;
    statement(opcode, registerOf(call, this), operandText(call, this.type, value));
  }

  /** What it holds now, which a later `set` does not change. */
  get(): Value<T> {
    return move(this.type, registerOf('variable.get', this));
  }
}

/** A constant, for where a number cannot stand: `constant('float32', 1).div(x)`. */
export function constant<T extends ValueType>(type: T, value: Literal<T>): Value<T> {
  return initialised('constant', type, value);
}

/** A variable, which is how a value leaves a branch or goes round a loop. */
export function variable<T extends ValueType>(type: T, initial: NoInfer<Operand<T>>): Variable<T> {
  const { register, scope } = initialised('variable', type, initial);
  return new Variable(type, register, scope);
}

/** `condition ? ifTrue : ifFalse`, with both evaluated. One of the two must be traced, to give the type. */
export function select<T extends ValueType>(
  condition: Operand<'bool'>,
  ifTrue: Value<T>,
  ifFalse: NoInfer<Operand<T>>,
): Value<T>;
export function select<T extends ValueType>(
  condition: Operand<'bool'>,
  ifTrue: NoInfer<Operand<T>>,
  ifFalse: Value<T>,
): Value<T>;
export function select(condition: unknown, ifTrue: unknown, ifFalse: unknown): Value<ValueType> {
  const typed = ifTrue instanceof Value ? ifTrue : ifFalse;
  if (typed instanceof Value) return asValue(choose(typed.type, condition, ifTrue, ifFalse));
  throw invalid('select', 'a traced value on one side', ifTrue, "Give one a type, as in constant('float32', 1).");
}

function initialised<T extends ValueType>(call: string, type: T, value: unknown): Value<T> {
  tracing(call);
  checkType(call, type);
  return move(type, operandText(call, type, value));
}
