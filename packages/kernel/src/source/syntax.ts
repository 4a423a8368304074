// A function's syntax tree. The parser is loaded on first use, so a program that writes no kernel never pays for it.

import { loadDependency, runtime } from '@cu/base';
import type * as Acorn from 'acorn';
import type * as Walk from 'acorn-walk';
import type { Reading } from './reading.ts';

/** A function of any form. */
export type FunctionNode = Acorn.Function;

/** A function, and the text that its positions count in. */
export interface Source {
  readonly node: FunctionNode;
  readonly text: string;
  /** Whether it has none of the spacing that a person would write, or has been through Bun, which drops a `void`. */
  readonly isMinified: boolean;
}

let acorn: typeof Acorn | undefined;
let walk: typeof Walk | undefined;

/** The text is cut out of its module and its class, so what only those allow must be allowed. */
const options: Acorn.Options = {
  ecmaVersion: 'latest',
  allowImportExportEverywhere: true,
  allowSuperOutsideMethod: true,
  checkPrivateFields: false,
};

const [maxSourceLength, charactersPerStep] = [50_000, 4];

const sources = new WeakMap<object, Source | undefined>();

/** The source of `fn`, unless it is native, bound, a class or very long, or its syntax is newer than the parser. */
export function sourceOf(fn: object, reading: Reading): Source | undefined {
  const text = Function.prototype.toString.call(fn);
  if (text.length > maxSourceLength || text.endsWith('[native code] }')) return undefined;
  if (!reading.parsed.has(fn)) reading.step(text.length / charactersPerStep);
  reading.parsed.add(fn);
  if (!sources.has(fn)) sources.set(fn, parse(`(${text})`) ?? parse(`(class { ${text} })`));
  return sources.get(fn);
}

/** A function's name, or an empty string. */
export function nameOf(fn: object): string {
  const name = Object.getOwnPropertyDescriptor(fn, 'name')?.value;
  return typeof name === 'string' ? name : '';
}

function parse(text: string): Source | undefined {
  acorn ??= loadDependency<typeof Acorn>(import.meta.url, 'acorn', () => require('#embedded/npm/acorn'));
  try {
    const parsed = acorn.parseExpressionAt(text, 0, options);
    const isMethod = text.startsWith('(class { ') && parsed.type === 'ClassExpression';
    const node = isMethod ? (parsed.body.body[0] as Acorn.MethodDefinition).value : parsed;
    if (node.type !== 'FunctionExpression' && node.type !== 'ArrowFunctionExpression') return undefined;
    return { node, text, isMinified: runtime === 'Bun' || !/[,;>{]\s/.test(text.slice(node.start, node.end)) };
  } catch {
    return undefined;
  }
}

/** The names that a pattern binds. */
export function namesIn(pattern: Acorn.Pattern | null): string[] {
  switch (pattern?.type) {
    case 'Identifier':
      return [pattern.name];
    case 'AssignmentPattern':
      return namesIn(pattern.left);
    case 'RestElement':
      return namesIn(pattern.argument);
    case 'ArrayPattern':
      return pattern.elements.flatMap(namesIn);
    case 'ObjectPattern':
      return pattern.properties.flatMap((each) => namesIn(each.type === 'Property' ? each.value : each));
    default:
      return [];
  }
}

const hoisted = new WeakMap<FunctionNode, string[]>();

/** The names that a function declares with `var`, at any depth. */
export function varNamesOf(fn: FunctionNode): string[] {
  const known = hoisted.get(fn);
  if (known) return known;
  const names: string[] = [];
  walk ??= loadDependency<typeof Walk>(import.meta.url, 'acorn-walk', () => require('#embedded/npm/acorn-walk'));
  walk.recursive(fn.body, undefined, {
    Function() {},
    VariableDeclaration({ kind, declarations }) {
      if (kind === 'var') names.push(...declarations.flatMap(({ id }) => namesIn(id)));
    },
  });
  hoisted.set(fn, names);
  return names;
}

/** Whether every way through a statement ends in a `return` or a `throw`, as far as is plain to see. */
export function alwaysLeaves(node: Acorn.Statement | null | undefined): boolean {
  if (node?.type === 'BlockStatement') return alwaysLeaves(node.body.at(-1));
  if (node?.type === 'IfStatement') return alwaysLeaves(node.consequent) && alwaysLeaves(node.alternate);
  return node?.type === 'ReturnStatement' || node?.type === 'ThrowStatement';
}

/** The one statement of a block, or the statement itself. */
export function soleStatement(node: Acorn.AnyNode): Acorn.AnyNode | undefined {
  if (node.type !== 'BlockStatement') return node;
  return node.body.length === 1 ? node.body[0] : undefined;
}

const maxExcerpt = 100;

/** The text of a node on one line, for a message. */
export function excerpt({ text }: Source, { start, end }: Acorn.Node): string {
  const line = text.slice(start, end).replace(/\s+/g, ' ');
  return line.length > maxExcerpt ? `${line.slice(0, maxExcerpt)}...` : line;
}
