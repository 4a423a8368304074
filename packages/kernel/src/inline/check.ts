// Finds the mistakes in inline PTX that the driver would report late and by a line of the whole kernel, or never.

import { type Instruction, type Operand, type PtxFunction, PtxSyntaxError, parse, type Statement } from '@cu/ptx';
import { laterPtx, namesIn, writesFirstOperand } from '@cu/ptx/internal';
import { traceError } from '../emit/trace.ts';
import type { Space } from '../language/access.ts';
import { fits, fullName, newestKnownPtx, opcodes, operandTypesOf, specialRegister } from './opcodes.ts';

/** What a `$name` of the text stands for. */
export interface Binding {
  readonly role: 'in' | 'out' | 'inOut';
  /** The PTX that takes its place. */
  readonly text: string;
  readonly isImmediate?: boolean;
  /** The PTX type of its register and the type of its value, if it is one register. */
  readonly type?: { readonly register: string; readonly value: string };
  /** Where it points, if it is a pointer. */
  readonly space?: Space;
}

/** Finds each `$name`. */
export const placeholder = /(?<![\w%$])\$[\w$]+/g;

/** The names of the kernel's own registers, which one that the text declared would hide. */
const ownRegister = /^%(p|h|r|rd|f|fd)\d*$/;

/** Checks `text`, which has no comments, and returns its instructions. `bindings` are by their names, with the `$`. */
export function checkInline(text: string, bindings: ReadonlyMap<string, Binding>, ptxVersion: string): Instruction[] {
  const lines = text.split('\n');
  const instructions: Instruction[] = [];
  const [used, written] = [new Set<string>(), new Set<string>()];
  const refuse = (line: number, problem: string, ...remedy: string[]): never => {
    throw traceError(`asm ${problem}.`, `In: ${lines[line - 2]?.trim()}`, ...remedy);
  };

  const checkInstruction = (instruction: Instruction, isDeclared: (name: string) => boolean): void => {
    const { line, opcode, guard, operands } = instruction;
    if (!opcodes.has(opcode) && laterPtx(newestKnownPtx, ptxVersion) === newestKnownPtx) {
      refuse(
        line,
        `has no instruction named ${opcode}`,
        `For one that came after PTX ${newestKnownPtx}, give { ptxVersion }.`,
      );
    }
    for (const name of [...(guard ? [guard.name] : []), ...operands.flatMap(namesIn)]) {
      used.add(name);
      if (bindings.has(name) || name === '_' || specialRegister.test(name) || isDeclared(name)) continue;
      const given = [...bindings.keys()].join(', ') || 'none';
      refuse(
        line,
        `does not know ${name}`,
        `Its operands are: ${given}. Add it to "in" or "out", or declare it with .reg.`,
      );
    }
    const [first] = operands;
    if (first?.kind === 'integer' && operandTypesOf(instruction)) refuse(line, 'writes to an integer');
    for (const name of writesFirstOperand(instruction) ? namesIn(first as Operand) : []) {
      written.add(name);
      if (bindings.get(name)?.role !== 'in') continue;
      refuse(
        line,
        `writes ${name}, which is an input`,
        'Put a result in "out", or a variable() that is read and written in "inOut".',
      );
    }
    const problem = typeProblem(instruction, bindings) ?? spaceProblem(instruction, bindings);
    if (problem) refuse(line, ...problem);
    instructions.push(instruction);
  };

  const checkBlock = (body: readonly Statement[], isOuter: (name: string) => boolean): void => {
    const isDeclared = (name: string): boolean => body.some((each) => declares(each, name)) || isOuter(name);
    for (const statement of body) {
      if (statement.kind === 'block') checkBlock(statement.body, isDeclared);
      else if (statement.kind === 'instruction') checkInstruction(statement, isDeclared);
      else if ('name' in statement && (ownRegister.test(statement.name) || statement.name.includes('$'))) {
        refuse(
          statement.line,
          `cannot declare ${statement.name}, since the kernel has such names`,
          'Use a name without % or $.',
        );
      } else if (statement.kind === 'variable' && statement.space !== 'reg') {
        refuse(
          statement.line,
          `can declare only registers, and ${statement.name} is .${statement.space}`,
          'Pass a pointer from shared() or local().',
        );
      }
    }
  };

  // An immediate may be part of an offset or an expression, where PTX takes no name.
  const withImmediates = text.replace(placeholder, (name) => {
    const binding = bindings.get(name);
    if (!binding?.isImmediate) return name;
    used.add(name);
    return binding.text;
  });
  checkBlock(statementsOf(withImmediates), () => false);
  for (const [name, { role }] of bindings) {
    if (!used.has(name))
      throw traceError(`asm never uses its operand ${name.slice(1)}.`, `Write ${name} in its text, or leave it out.`);
    if (role === 'out' && !written.has(name)) {
      throw traceError(`asm never writes its result ${name.slice(1)}.`, 'An instruction writes its first operand.');
    }
  }
  return instructions;
}

function statementsOf(text: string): readonly Statement[] {
  try {
    const { items } = parse(`.version 8.0 .target sm_70 .entry inline() {\n${text}\n}`);
    if (items.length === 1) return (items[0] as PtxFunction).body as Statement[];
  } catch (error) {
    if (!(error instanceof PtxSyntaxError)) throw error;
    if (error.line - 1 <= text.split('\n').length) {
      throw traceError(`asm cannot read its text. ${error.message.replace(/line \d+/, `line ${error.line - 1}`)}`);
    }
  }
  throw traceError(
    'asm was given text that is not whole statements.',
    'End each with a semicolon, and pair the braces.',
  );
}

function declares(statement: Statement, name: string): boolean {
  if (!('name' in statement)) return false;
  if (statement.kind !== 'variable' || statement.count === undefined) return statement.name === name;
  const index = name.slice(statement.name.length);
  return name.startsWith(statement.name) && /^\d+$/.test(index) && Number(index) < statement.count;
}

type Problem = [problem: string, ...remedy: string[]];

function typeProblem(instruction: Instruction, bindings: ReadonlyMap<string, Binding>): Problem | undefined {
  const { guard, operands } = instruction;
  const condition = guard && bindings.get(guard.name);
  if (condition && condition.type?.register !== 'pred') return [`needs a bool for the guard ${guard.name}`];
  const types = operandTypesOf(instruction);
  if (!types) return undefined;
  const name = fullName(instruction);
  if (operands.length !== types.length)
    return [`gives ${name} ${operands.length} operands, and it takes ${types.length}`];
  for (const [index, operand] of operands.entries()) {
    const wanted = types[index] as string;
    const binding = operand.kind === 'name' ? bindings.get(operand.name) : undefined;
    const problem = `needs a .${wanted} for operand ${index + 1} of ${name}`;
    if (operand.kind === 'integer' && wanted.includes('f')) {
      return [
        `${problem}, and ${operand.value} is an integer`,
        `Write ${operand.value}.0, or pass constant('float32', ${operand.value}).`,
      ];
    }
    if (!binding || (binding.type && fits(binding.type.register, wanted))) continue;
    const given = binding.type ? `of type ${binding.type.value}` : 'a list';
    return [
      `${problem}, and ${namesIn(operand)} is ${given}`,
      'Give it one value of that size, with to() or bitsAs().',
    ];
  }
  return undefined;
}

/** A pointer holds an address within its space, which an instruction for another would take for one of its own. */
function spaceProblem(instruction: Instruction, bindings: ReadonlyMap<string, Binding>): Problem | undefined {
  const named = instruction.modifiers.flatMap(
    (modifier) => /^(global|shared|local|param|const)\b/.exec(modifier)?.[1] ?? [],
  );
  for (const operand of instruction.operands) {
    if (operand.kind !== 'address' || operand.base === undefined) continue;
    const space = bindings.get(operand.base)?.space;
    // A generic address of global memory is the same as the global one, and so may be a tensor map's.
    const isGeneric = space === 'global' && (named.length === 0 || instruction.modifiers.includes('tensor'));
    if (!space || isGeneric || named.includes(space)) continue;
    return [
      `gives ${fullName(instruction)} the pointer ${operand.base}, which is to ${space} memory`,
      `Write .${space} in the instruction.`,
    ];
  }
  return undefined;
}
