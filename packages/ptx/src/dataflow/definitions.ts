// Which instructions may have written each register that an instruction reads. Between two labels that is known exactly.
// Past a label it is taken to be any of the register's writers, which is exact for the many registers that have only one.

import { namesIn, writesFirstOperand } from '../operands.ts';
import type { Instruction, Operand, PtxFunction, Statement } from '../tree.ts';

/** A value: the result of an instruction, or the merge of all that one register is given. */
export interface Value {
  /** Absent from a merge. */
  readonly instruction?: Instruction;
  /** For an instruction, the values that each operand reads. For a merge, one list of its writers. */
  readonly inputs: Value[][];
  readonly users: Value[];
}

/** The registers in an operand, with any other names that it has. The index of `array[index]` is not followed. */
const registersIn = (operand: Operand): string[] => (operand.kind === 'element' ? [operand.name] : namesIn(operand));

/** The values of a function, with its instructions in the order written. */
export function valuesOf({ body = [] }: PtxFunction): Value[] {
  const values: Value[] = [];
  const merges = new Map<string, Value>();
  const latest = new Map<string, Value>();

  function mergeOf(name: string): Value {
    if (!merges.has(name)) merges.set(name, { inputs: [[]], users: [] });
    return merges.get(name) as Value;
  }

  function add(instruction: Instruction): void {
    const { opcode, operands, guard } = instruction;
    const [first] = operands;
    const hasResult = writesFirstOperand(instruction);
    const inputs = operands.map((operand, index) =>
      index === 0 && hasResult ? [] : registersIn(operand).map((name) => latest.get(name) ?? mergeOf(name)),
    );
    const value: Value = { instruction, inputs, users: [] };
    values.push(value);
    const isCallWithResult = opcode === 'call' && first?.kind === 'arguments';
    for (const name of hasResult || isCallWithResult ? registersIn(first as Operand) : []) {
      mergeOf(name).inputs[0]?.push(value);
      if (guard) latest.delete(name);
      else latest.set(name, value);
    }
  }

  function visit(statements: readonly Statement[]): void {
    for (const statement of statements) {
      if (statement.kind === 'instruction') add(statement);
      else if (statement.kind === 'label') latest.clear();
      else if (statement.kind === 'block') {
        // A register that the block declares may hide another of its name.
        visit(statement.body);
        if (statement.body.some(({ kind }) => kind === 'variable')) latest.clear();
      }
    }
  }

  visit(body);
  const only = (value: Value): Value => {
    const [writers = []] = value.inputs;
    return !value.instruction && writers.length === 1 ? (writers[0] as Value) : value;
  };
  for (const merge of merges.values()) if (only(merge) === merge) values.push(merge);
  for (const value of values) {
    for (const [index, list] of value.inputs.entries()) value.inputs[index] = list.map(only);
    for (const input of value.inputs.flat()) input.users.push(value);
  }
  return values;
}
