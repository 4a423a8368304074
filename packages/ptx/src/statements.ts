import { parseCount } from './constants.ts';
import { parseSourceLocation } from './debug-info.ts';
import {
  atVariable,
  parseFunctionDirectives,
  parseLinkage,
  parseParams,
  parsePragma,
  parseVariables,
} from './declarations.ts';
import type { Lexer } from './lexer.ts';
import { parseCallOperand, parseOperand } from './operands.ts';
import type { Instruction, Statement } from './tree.ts';

/** The most labels that one `label<n>` of a `.branchtargets` may stand for. */
const MAX_LABEL_RUN = 1 << 16;

/** Parses the statements between a pair of braces. */
export function parseBody(lexer: Lexer): Statement[] {
  const body: Statement[] = [];
  lexer.expect('{');
  while (!lexer.accept('}')) {
    const { line } = lexer;
    if (lexer.at('name')) {
      const name = lexer.next();
      body.push(lexer.accept(':') ? parseLabelled(lexer, line, name) : parseInstruction(lexer, line, undefined, name));
    } else if (lexer.accept('@')) {
      const negated = lexer.accept('!');
      const guard = { name: lexer.take('name', 'a predicate'), negated };
      body.push(parseInstruction(lexer, line, guard, lexer.take('name', 'an instruction')));
    } else if (lexer.accept('.loc')) body.push(parseSourceLocation(lexer));
    else if (lexer.is('{')) body.push({ kind: 'block', body: lexer.nested(parseBody) });
    else if (lexer.accept('.pragma')) body.push(parsePragma(lexer));
    else {
      const linkage = parseLinkage(lexer);
      if (!atVariable(lexer)) lexer.expected('an instruction, a declaration or "}"');
      parseVariables(lexer, linkage, body);
    }
  }
  return body;
}

function parseInstruction(lexer: Lexer, line: number, guard: Instruction['guard'], opcode: string): Instruction {
  const modifiers: string[] = [];
  while (lexer.at('word')) modifiers.push(lexer.next().slice(1));
  const operands = lexer.is(';') ? [] : lexer.separated(opcode === 'call' ? parseCallOperand : parseOperand);
  if (!lexer.accept(';')) lexer.expected('"," or ";"');
  return { kind: 'instruction', line, guard, opcode, modifiers, operands };
}

function parseLabelled(lexer: Lexer, line: number, name: string): Statement {
  if (lexer.accept('.callprototype')) {
    const results = parseParams(lexer);
    lexer.expect('_');
    const params = parseParams(lexer);
    const directives = parseFunctionDirectives(lexer);
    lexer.expect(';');
    return { kind: 'callprototype', line, name, results, params, directives };
  }
  if (lexer.is('.branchtargets') || lexer.is('.calltargets')) {
    const kind = lexer.next() === '.calltargets' ? 'calltargets' : 'branchtargets';
    const targets = lexer.separated(parseTargets).flat();
    lexer.expect(';');
    return { kind, line, name, targets };
  }
  return { kind: 'label', line, name };
}

/** Parses a name, or `L<3>` for `L0, L1, L2`. */
function parseTargets(lexer: Lexer): string[] {
  const name = lexer.take('name', 'a label or a function');
  if (!lexer.accept('<')) return [name];
  const length = parseCount(lexer);
  if (length === 0 || length > MAX_LABEL_RUN) lexer.fail(`a run of labels has from 1 to ${MAX_LABEL_RUN} of them.`);
  lexer.charge(length);
  lexer.expect('>');
  return Array.from({ length }, (_, index) => name + index);
}
