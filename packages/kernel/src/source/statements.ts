// Reads statements. Every branch is read, whichever JavaScript would take, so that `hasBias ? p.at(0) : undefined` is
// known for an optional value even where `hasBias` is true.

import type * as Acorn from 'acorn';
import { type Abstract, computed, nothing, only, type Site, union, unknown } from './abstract.ts';
import { bind, branchOn, drop, evaluate, readClass, test } from './expressions.ts';
import { elementsOf, escapeInto } from './heap.ts';
import { Unreadable } from './reading.ts';
import type { Scope } from './scope.ts';
import { namesIn, soleStatement } from './syntax.ts';

/** Reads the statements of a block in `scope`, which is the block's own. */
export function readBlock(statements: readonly Acorn.Statement[], scope: Scope): void {
  hoist(statements, scope);
  for (const statement of statements) read(statement, scope);
}

/** Reads what a function returns. */
export function readResult(node: Acorn.Expression, scope: Scope): void {
  const { dropsResult, testsResult, results } = scope.frame;
  if (dropsResult) drop(node, scope);
  else results.push(testsResult ? test(node, 'callback', { node, scope }) : evaluate(node, scope));
}

function hoist(statements: readonly Acorn.Statement[], scope: Scope): void {
  for (const node of statements) {
    if (node.type === 'FunctionDeclaration') scope.declare(node.id.name, [{ kind: 'closure', node, scope }]);
    if (node.type === 'ClassDeclaration') scope.declare(node.id.name, [unknown]);
    if (node.type !== 'VariableDeclaration' || node.kind === 'var') continue;
    for (const name of node.declarations.flatMap(({ id }) => namesIn(id))) scope.declare(name, []);
  }
}

function read(node: Acorn.Statement | null | undefined, scope: Scope): unknown {
  const { reading } = scope;
  reading.step();
  switch (node?.type) {
    case 'ExpressionStatement':
      return drop(node.expression, scope);
    case 'BlockStatement':
      return readBlock(node.body, scope.nested());
    case 'VariableDeclaration':
      return declare(node, scope);
    case 'ReturnStatement':
      return readReturn(node, scope);
    case 'IfStatement':
      return readIf(node, scope);
    case 'ForStatement':
    case 'WhileStatement':
    case 'DoWhileStatement':
      return readLoop(node, scope.nested());
    case 'ForOfStatement':
      return readEach(node, elementsOf(evaluate(node.right, scope), scope), scope);
    case 'ForInStatement':
      evaluate(node.right, scope);
      return readEach(node, [computed], scope);
    case 'SwitchStatement':
      return readSwitch(node, scope.nested());
    case 'TryStatement':
      return readTry(node, scope);
    case 'LabeledStatement':
      return reading.maybe(() => read(node.body, scope));
    case 'ThrowStatement':
      return escapeInto(evaluate(node.argument, scope), scope);
    case 'ClassDeclaration':
      return readClass(node, scope);
    case 'WithStatement':
      throw new Unreadable();
    default:
      return undefined;
  }
}

function declare({ kind, declarations }: Acorn.VariableDeclaration, scope: Scope): void {
  for (const node of declarations) {
    if (node.init) bind(node.id, evaluate(node.init, scope), { node, scope, operator: '=' });
    else if (kind !== 'var') bind(node.id, [nothing], { node, scope, operator: '=' });
  }
}

function readReturn({ argument }: Acorn.ReturnStatement, scope: Scope): void {
  if (argument) readResult(argument, scope);
  else scope.frame.results.push([nothing]);
  scope.frame.straightRegion = undefined;
  scope.reading.noteReturn();
}

function readIf(node: Acorn.IfStatement, scope: Scope): void {
  const site = { node, scope };
  const isAssertion = soleStatement(node.consequent)?.type === 'ThrowStatement';
  const condition = isAssertion ? readAssertion(node.test, site) : test(node.test, 'if', site);
  branchOn(condition, scope, [() => read(node.consequent, scope), () => read(node.alternate, scope)]);
}

/** `if (!x || !y) throw` asks whether they are there, unless one is a condition that the device was meant to check. */
function readAssertion(node: Acorn.Expression, site: Site): Abstract {
  const { scope } = site;
  if (node.type === 'LogicalExpression' && node.operator === '||') {
    return union(
      readAssertion(node.left, site),
      scope.reading.maybe(() => readAssertion(node.right, site)),
    );
  }
  if (node.type !== 'UnaryExpression' || node.operator !== '!') return test(node, 'if', site);
  const value = evaluate(node.argument, scope);
  const isCondition = only('traced', value).some(({ sort }) => sort === 'condition');
  if (isCondition) scope.reading.mistakes.test(node, value, 'if', site);
  return value;
}

function readLoop(node: Acorn.ForStatement | Acorn.WhileStatement | Acorn.DoWhileStatement, scope: Scope): void {
  const { init, update } = node as Partial<Acorn.ForStatement>;
  if (init?.type === 'VariableDeclaration') readBlock([init], scope);
  else if (init) drop(init, scope);
  scope.reading.repeatedly(() => {
    const condition = node.test ? test(node.test, 'loop', { node, scope }) : [];
    branchOn(condition, scope, [() => read(node.body, scope)]);
    if (update) drop(update, scope);
  });
}

function readEach(node: Acorn.ForOfStatement | Acorn.ForInStatement, element: Abstract, outer: Scope): void {
  const { left } = node;
  outer.reading.repeatedly(() => {
    const scope = outer.nested();
    if (left.type === 'VariableDeclaration') hoist([left], scope);
    const target = left.type === 'VariableDeclaration' ? (left.declarations[0] as Acorn.VariableDeclarator).id : left;
    bind(target, element, { node: left, scope, operator: '=' });
    read(node.body, scope);
  });
}

function readSwitch(node: Acorn.SwitchStatement, scope: Scope): void {
  const { mistakes } = scope.reading;
  const subject = evaluate(node.discriminant, scope);
  const labels = node.cases.map((each) => {
    const label = each.test ? evaluate(each.test, scope) : [];
    mistakes.compare(each, subject, label, 'switch', { node, scope });
    if (each.test) mistakes.compare(each.test, label, subject, 'switch', { node, scope });
    return label;
  });
  const statements = node.cases.flatMap(({ consequent }) => consequent);
  hoist(statements, scope);
  const cases = node.cases.map((each) => () => each.consequent.map((statement) => read(statement, scope)));
  branchOn(union(subject, ...labels), scope, cases);
}

function readTry({ block, handler, finalizer }: Acorn.TryStatement, scope: Scope): void {
  const { reading } = scope;
  reading.tryDepth += handler ? 1 : 0;
  reading.maybe(() => read(block, scope));
  reading.tryDepth -= handler ? 1 : 0;
  const inner = scope.nested();
  for (const name of namesIn(handler?.param ?? null)) inner.declare(name, [unknown]);
  reading.maybe(() => read(handler?.body, inner));
  read(finalizer, scope);
}
