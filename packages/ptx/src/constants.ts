// Literals and constant expressions, by the rules of "Constant Expression Evaluation" in the PTX ISA.

import type { Lexer } from './lexer.ts';
import type { FloatLiteral, IntegerLiteral, Literal } from './tree.ts';

/** While folding, an integer remembers whether it is `.u64` or `.s64`. */
type Value = FloatLiteral | (IntegerLiteral & { readonly unsigned?: boolean });

interface Operator {
  readonly precedence: number;
  readonly integers: (a: bigint, b: bigint) => bigint | boolean;
  readonly floats?: (a: number, b: number) => number | boolean;
}

const either = (precedence: number, apply: <T extends bigint | number>(a: T, b: T) => boolean): Operator => ({
  precedence,
  integers: apply,
  floats: apply,
});

const OPERATORS = new Map<string, Operator>([
  ['*', { precedence: 10, integers: (a, b) => a * b, floats: (a, b) => a * b }],
  ['/', { precedence: 10, integers: (a, b) => a / b, floats: (a, b) => a / b }],
  ['%', { precedence: 10, integers: (a, b) => BigInt.asUintN(64, a) % BigInt.asUintN(64, b) }],
  ['+', { precedence: 9, integers: (a, b) => a + b, floats: (a, b) => a + b }],
  ['-', { precedence: 9, integers: (a, b) => a - b, floats: (a, b) => a - b }],
  ['<<', { precedence: 8, integers: (a, b) => a << (b & 63n) }],
  ['>>', { precedence: 8, integers: (a, b) => a >> (b & 63n) }],
  ['<', either(7, (a, b) => a < b)],
  ['>', either(7, (a, b) => a > b)],
  ['<=', either(7, (a, b) => a <= b)],
  ['>=', either(7, (a, b) => a >= b)],
  ['==', either(6, (a, b) => a === b)],
  ['!=', either(6, (a, b) => a !== b)],
  ['&', { precedence: 5, integers: (a, b) => a & b }],
  ['^', { precedence: 4, integers: (a, b) => a ^ b }],
  ['|', { precedence: 3, integers: (a, b) => a | b }],
  ['&&', { precedence: 2, integers: (a, b) => a !== 0n && b !== 0n }],
  ['||', { precedence: 1, integers: (a, b) => a !== 0n || b !== 0n }],
]);

/** Longer than any 64-bit literal. Converting a number's digits takes more than linear time. */
const MAX_DIGITS = 400;
/** Tables and debug sections are mostly bytes, so each of those is made once. */
const BYTES = new Map(
  Array.from({ length: 256 }, (_, byte) => [`${byte}`, { kind: 'integer', value: BigInt(byte) } as const]),
);
const scratch = new DataView(new ArrayBuffer(8));

/** Parses a constant expression, and folds it. `prefix` is a unary operator that the caller has consumed. */
export function parseConstant(lexer: Lexer, prefix?: string): Literal {
  const first = prefix ? applyUnary(lexer, prefix, parseUnary(lexer)) : parseUnary(lexer);
  const value = parseConditional(lexer, first);
  return value.kind === 'float' || value.unsigned === undefined ? value : { kind: 'integer', value: value.value };
}

/** Parses a constant expression that must be an integer. */
export function parseInteger(lexer: Lexer): bigint {
  const literal = parseConstant(lexer);
  return literal.kind === 'integer' ? literal.value : lexer.fail('the number before this must be an integer.');
}

/** Parses the `+8` or `+-8` that may follow a name. */
export function parseOffset(lexer: Lexer): bigint {
  return lexer.is('+') || lexer.is('-') ? parseInteger(lexer) : 0n;
}

/** Parses a length, an alignment or an index: one literal, which is no expression. */
export function parseCount(lexer: Lexer): number {
  const literal = lexer.at('number') ? readLiteral(lexer) : undefined;
  if (literal?.kind !== 'integer' || literal.value >= 2n ** 48n) lexer.expected('a whole number below 2^48');
  lexer.next();
  return Number(literal.value);
}

function parseConditional(lexer: Lexer, first = parseUnary(lexer)): Value {
  const condition = parseBinary(lexer, first, 1);
  if (!lexer.accept('?')) return condition;
  const yes = lexer.nested(parseConditional);
  lexer.expect(':');
  const no = lexer.nested(parseConditional);
  return asInteger(lexer, '?', condition).value === 0n ? no : yes;
}

function parseBinary(lexer: Lexer, first: Value, lowest: number): Value {
  let left = first;
  for (;;) {
    const operator = OPERATORS.get(lexer.text);
    if (!operator || operator.precedence < lowest) return left;
    const symbol = lexer.next();
    const right = lexer.nested(() => parseBinary(lexer, parseUnary(lexer), operator.precedence + 1));
    left = applyBinary(lexer, symbol, operator, left, right);
  }
}

function parseUnary(lexer: Lexer): Value {
  if (lexer.at('number')) {
    const literal = readLiteral(lexer);
    lexer.next();
    return literal;
  }
  if (lexer.accept('WARP_SZ')) return integer(32n, false);
  if (['+', '-', '!', '~'].includes(lexer.text)) return applyUnary(lexer, lexer.next(), lexer.nested(parseUnary));
  if (!lexer.accept('(')) lexer.expected('a number');
  if (lexer.is('.s64') || lexer.is('.u64')) {
    const cast = lexer.next();
    lexer.expect(')');
    return integer(asInteger(lexer, cast, lexer.nested(parseUnary)).value, cast === '.u64');
  }
  const value = lexer.nested(parseConditional);
  lexer.expect(')');
  return value;
}

function readLiteral(lexer: Lexer): Value {
  const { text } = lexer;
  const byte = BYTES.get(text);
  if (byte) return byte;
  if (text.length > MAX_DIGITS) lexer.fail('this number has too many digits.');
  if (/^0[fd]/i.test(text)) {
    const width = /^0f/i.test(text) ? 32 : 64;
    if (text.length !== 2 + width / 4)
      lexer.fail(`a number that starts with ${text.slice(0, 2)} has ${width / 4} digits.`);
    return { kind: 'float', width, bits: BigInt(`0x${text.slice(2)}`) };
  }
  const unsigned = text.endsWith('U');
  const digits = unsigned ? text.slice(0, -1) : text;
  if (/^\d*[.e]/i.test(text)) return unsigned ? lexer.fail('this is not a number.') : float(Number(text));
  const isOctal = /^0\d/.test(digits);
  if (isOctal && /[89]/.test(digits)) lexer.fail('a number that starts with 0 is octal, and has no 8 or 9.');
  const value = BigInt(isOctal ? `0o${digits}` : digits);
  if (value >= 2n ** 64n) lexer.fail('this number does not fit in 64 bits.');
  return { kind: 'integer', value, unsigned: unsigned || value >= 2n ** 63n };
}

function applyUnary(lexer: Lexer, symbol: string, operand: Value): Value {
  if (symbol === '+') return operand;
  if (symbol === '-' && operand.kind === 'float') {
    return { ...operand, bits: operand.bits ^ (1n << BigInt(operand.width - 1)) };
  }
  const { value, unsigned } = asInteger(lexer, symbol, operand);
  if (symbol === '-') return integer(-value, unsigned);
  return symbol === '!' ? integer(value === 0n, false) : integer(~value, true);
}

function applyBinary(lexer: Lexer, symbol: string, operator: Operator, left: Value, right: Value): Value {
  if (operator.floats && left.kind === 'float' && right.kind === 'float') {
    const result = operator.floats(toNumber(left), toNumber(right));
    return typeof result === 'number' ? float(result) : integer(result, false);
  }
  const a = asInteger(lexer, symbol, left);
  const b = asInteger(lexer, symbol, right);
  if (b.value === 0n && (symbol === '/' || symbol === '%')) lexer.fail('the expression before this divides by zero.');
  const unsigned = a.unsigned || (b.unsigned && symbol !== '<<' && symbol !== '>>');
  const result = operator.integers(integer(a.value, unsigned).value, integer(b.value, unsigned).value);
  return integer(result, unsigned && typeof result === 'bigint' && symbol !== '%');
}

function asInteger(lexer: Lexer, symbol: string, value: Value) {
  return value.kind === 'integer' ? value : lexer.fail(`the "${symbol}" before this cannot take a float here.`);
}

function integer(value: bigint | boolean, unsigned = false) {
  const wrapped = unsigned ? BigInt.asUintN(64, BigInt(value)) : BigInt.asIntN(64, BigInt(value));
  return { kind: 'integer', value: wrapped, unsigned } as const;
}

function float(value: number): FloatLiteral {
  scratch.setFloat64(0, value);
  return { kind: 'float', width: 64, bits: scratch.getBigUint64(0) };
}

function toNumber({ width, bits }: FloatLiteral): number {
  scratch.setBigUint64(0, bits);
  return width === 64 ? scratch.getFloat64(0) : scratch.getFloat32(4);
}
