import { parseConstant, parseInteger, parseOffset } from './constants.ts';
import type { Lexer } from './lexer.ts';
import type { Address, Instruction, Operand } from './tree.ts';

/** Whether the token is a name, other than the one that stands for a number. */
export function atName(lexer: Lexer): boolean {
  return lexer.at('name') && !lexer.is('WARP_SZ');
}

/** Parses an operand of any instruction but `call`. */
export function parseOperand(lexer: Lexer): Operand {
  const first = parseSingle(lexer);
  return lexer.accept('|') ? { kind: 'pair', first, second: parseNamed(lexer) } : first;
}

/** Parses an operand of `call`, where parentheses hold a list and not an expression. */
export function parseCallOperand(lexer: Lexer): Operand {
  return lexer.is('(') ? { kind: 'arguments', elements: lexer.bracketed('(', parseSingle, ')') } : parseNamed(lexer);
}

function parseSingle(lexer: Lexer): Operand {
  if (atName(lexer)) return parseNamed(lexer);
  if (lexer.is('[')) return lexer.nested(parseAddress);
  if (lexer.is('{')) return { kind: 'vector', elements: lexer.bracketed('{', parseSingle, '}') };
  if (lexer.is('!') || lexer.is('-')) {
    const prefix = lexer.next();
    if (!atName(lexer)) return parseConstant(lexer, prefix);
    return { kind: prefix === '!' ? 'not' : 'negate', operand: parseNamed(lexer) };
  }
  if (!lexer.at('number') && !['WARP_SZ', '(', '+', '~'].includes(lexer.text)) lexer.expected('an operand');
  return parseConstant(lexer);
}

function parseNamed(lexer: Lexer): Operand {
  const name = lexer.take('name', 'a name');
  if (lexer.is('+') || lexer.is('-')) return { kind: 'sum', name, offset: parseOffset(lexer) };
  if (lexer.accept('[')) {
    const index = lexer.nested(parseSingle);
    lexer.expect(']');
    return { kind: 'element', name, index };
  }
  return { kind: 'name', name, component: lexer.at('word') ? lexer.next().slice(1) : undefined };
}

function parseAddress(lexer: Lexer): Address {
  lexer.expect('[');
  const base = atName(lexer) ? lexer.next() : undefined;
  const offset = base === undefined ? parseInteger(lexer) : parseOffset(lexer);
  const rest = lexer.accept(',') ? lexer.separated(parseSingle) : [];
  lexer.expect(']');
  return { kind: 'address', base, offset, rest, unified: lexer.accept('.unified') };
}

/** Every name in an operand. */
export function namesIn(operand: Operand): string[] {
  switch (operand.kind) {
    case 'name':
    case 'sum':
      return [operand.name];
    case 'address':
      return [...(operand.base === undefined ? [] : [operand.base]), ...operand.rest.flatMap(namesIn)];
    case 'vector':
    case 'arguments':
      return operand.elements.flatMap(namesIn);
    case 'pair':
      return [...namesIn(operand.first), ...namesIn(operand.second)];
    case 'not':
    case 'negate':
      return namesIn(operand.operand);
    case 'element':
      return [operand.name, ...namesIn(operand.index)];
    default:
      return [];
  }
}

/** Whether an instruction writes the registers of its first operand. A call, whose results are in parentheses, does not count. */
export function writesFirstOperand({ opcode, modifiers, operands: [first] }: Instruction): boolean {
  if (first === undefined || first.kind === 'address') return false;
  if (opcode === 'bar' || opcode === 'barrier') return modifiers.includes('red');
  if (opcode === 'tcgen05') return modifiers.includes('ld');
  return !['bra', 'brx', 'call', 'nanosleep', 'stackrestore'].includes(opcode);
}
