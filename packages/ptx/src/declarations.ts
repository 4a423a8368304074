import { parseConstant, parseCount, parseInteger, parseOffset } from './constants.ts';
import { TYPE_BYTES } from './layout.ts';
import type { Lexer } from './lexer.ts';
import { atName } from './operands.ts';
import type { AddressOf, Directive, Initializer, Linkage, Pragma, StateSpace, Variable } from './tree.ts';

const SPACES = new Set(['.reg', '.param', '.local', '.shared', '.global', '.const', '.tex']);
const LINKAGES = new Set(['.extern', '.visible', '.weak', '.common']);
const VECTORS = new Set(['.v2', '.v4', '.v8']);
const FUNCTION_DIRECTIVES = new Set([
  ...['.maxntid', '.reqntid', '.minnctapersm', '.maxnctapersm', '.maxnreg', '.noreturn'],
  ...['.explicitcluster', '.reqnctapercluster', '.maxclusterrank', '.blocksareclusters'],
  ...['.abi_preserve', '.abi_preserve_control'],
]);

/** What the names of one declaration have in common. */
type Qualifiers = Omit<Variable, 'name' | 'count' | 'dimensions' | 'initializer'>;

/** Whether a variable's declaration, less its linkage, starts here. */
export function atVariable(lexer: Lexer): boolean {
  return SPACES.has(lexer.text);
}

/** Parses `.extern` or one of its kin, if it is there. */
export function parseLinkage(lexer: Lexer): Linkage | undefined {
  return LINKAGES.has(lexer.text) ? (lexer.next().slice(1) as Linkage) : undefined;
}

/** Parses a declaration of one or more variables, with its semicolon, and adds them to `list`. */
export function parseVariables(lexer: Lexer, linkage: Linkage | undefined, list: { push(item: Variable): void }): void {
  const qualifiers = parseQualifiers(lexer, linkage);
  do list.push(parseDeclarator(lexer, qualifiers));
  while (lexer.accept(','));
  lexer.expect(';');
}

/** Parses a list of parameters or results, if it is there. */
export function parseParams(lexer: Lexer): Variable[] {
  if (!lexer.is('(')) return [];
  const parseParam = () => {
    if (!lexer.is('.param') && !lexer.is('.reg')) lexer.expected('".param" or ".reg"');
    return parseDeclarator(lexer, parseQualifiers(lexer, undefined));
  };
  return lexer.bracketed('(', parseParam, ')');
}

/** Parses `.attribute(.managed, .unified(1, 2))`, if it is there. */
export function parseAttributes(lexer: Lexer): Directive[] {
  const parseAttribute = (): Directive => ({
    kind: 'directive',
    name: lexer.take('word', 'an attribute, such as ".managed"').slice(1),
    values: lexer.is('(') ? lexer.bracketed('(', parseInteger, ')') : [],
  });
  return lexer.accept('.attribute') ? lexer.bracketed('(', parseAttribute, ')') : [];
}

/** Parses what may follow a function's parameters. */
export function parseFunctionDirectives(lexer: Lexer): (Directive | Pragma)[] {
  const directives: (Directive | Pragma)[] = [];
  for (;;) {
    if (lexer.accept('.pragma')) directives.push(parsePragma(lexer));
    else if (FUNCTION_DIRECTIVES.has(lexer.text)) {
      const name = lexer.next().slice(1);
      const values = lexer.at('number') ? lexer.separated(parseCount).map(BigInt) : [];
      directives.push({ kind: 'directive', name, values });
    } else return directives;
  }
}

/** Parses the rest of `.pragma "a", "b";`. */
export function parsePragma(lexer: Lexer): Pragma {
  const values = lexer.separated(() => lexer.take('string', 'a string').slice(1, -1));
  lexer.expect(';');
  return { kind: 'pragma', values };
}

function parseQualifiers(lexer: Lexer, linkage: Linkage | undefined): Qualifiers {
  const { line } = lexer;
  const space = lexer.next().slice(1) as StateSpace;
  let attributes: Directive[] = [];
  let align: number | undefined;
  let vectorLength = 1;
  let type: string | undefined;
  let pointer: Variable['pointer'];
  while (lexer.at('word')) {
    if (lexer.is('.attribute')) attributes = parseAttributes(lexer);
    else if (lexer.accept('.align')) align = parseAlign(lexer);
    else if (VECTORS.has(lexer.text)) vectorLength = Number(lexer.next().slice(2));
    else if (type === undefined && TYPE_BYTES.has(lexer.text.slice(1))) type = lexer.next().slice(1);
    else if (lexer.accept('.ptr')) {
      const pointee = atVariable(lexer) ? (lexer.next().slice(1) as StateSpace) : undefined;
      pointer = { space: pointee, align: lexer.accept('.align') ? parseAlign(lexer) : undefined };
    } else break;
  }
  if (type === undefined) lexer.expected('a type, such as ".b32"');
  return { kind: 'variable', line, linkage, space, attributes, align, vectorLength, type, pointer };
}

function parseAlign(lexer: Lexer): number {
  const align = parseCount(lexer);
  if (!Number.isInteger(Math.log2(align))) lexer.fail(`the alignment ${align} before this is not a power of two.`);
  return align;
}

function parseDeclarator(lexer: Lexer, qualifiers: Qualifiers): Variable {
  const name = lexer.take('name', "the variable's name");
  let count: number | undefined;
  if (lexer.accept('<')) {
    count = parseCount(lexer);
    lexer.expect('>');
  }
  const dimensions: (number | null)[] = [];
  while (lexer.accept('[')) {
    const length = lexer.is(']') ? null : Number(parseInteger(lexer));
    if (length !== null && (length < 0 || length >= 2 ** 48)) lexer.fail(`an array cannot have ${length} elements.`);
    dimensions.push(length);
    lexer.expect(']');
  }
  const initializer = lexer.accept('=') ? parseInitializer(lexer) : undefined;
  return { ...qualifiers, name, count, dimensions, initializer };
}

function parseInitializer(lexer: Lexer): Initializer {
  if (lexer.is('{')) return { kind: 'list', elements: lexer.bracketed('{', parseInitializer, '}') };
  if (atName(lexer)) return parseAddressOf(lexer, undefined);
  const literal = parseConstant(lexer);
  if (literal.kind === 'float' || !lexer.accept('(')) return literal;
  const mask = literal.value;
  const masked: Initializer = atName(lexer)
    ? parseAddressOf(lexer, mask)
    : { kind: 'integer', value: (parseInteger(lexer) & mask) / (mask & -mask || 1n) };
  lexer.expect(')');
  return masked;
}

function parseAddressOf(lexer: Lexer, mask: bigint | undefined): AddressOf {
  let name = lexer.next();
  const generic = name === 'generic' && lexer.accept('(');
  if (generic) {
    name = lexer.take('name', "a variable's name");
    lexer.expect(')');
  }
  return { kind: 'addressOf', name, offset: parseOffset(lexer), generic, mask };
}
