// Reads expressions and assignment patterns, and notes each value that JavaScript tests, compares or drops.

import type * as Acorn from 'acorn';
import {
  type Abstract,
  type Atom,
  type Compound,
  computed,
  computedFrom,
  nothing,
  only,
  pastTheEnd,
  type Site,
  union,
  unknown,
  unmarked,
} from './abstract.ts';
import { listMethod } from './builtins.ts';
import {
  atomOf,
  callUnknown,
  contentsOf,
  elementsOf,
  escapeInto,
  itemsOf,
  type Key,
  keyOf,
  orUnknown,
  readProperty,
  writeProperty,
} from './heap.ts';
import { comparisonWithTraced, kernelMethod } from './kernel-api.ts';
import type { Test } from './mistakes.ts';
import { type Call, Unreadable, type Write } from './reading.ts';
import type { Scope } from './scope.ts';
import { excerpt, namesIn, soleStatement } from './syntax.ts';

type Expression = Acorn.Expression | Acorn.Super | Acorn.PrivateIdentifier;

/** What an expression might be. */
export function evaluate(node: Expression, scope: Scope): Abstract {
  const { reading } = scope;
  reading.step();
  switch (node.type) {
    case 'Literal':
      return [node.regex ? unknown : atomOf(reading, node.value)];
    case 'Identifier':
      return readName(node.name, scope);
    case 'ThisExpression':
      return readName('this', scope);
    case 'TemplateLiteral':
      for (const each of node.expressions) evaluate(each, scope);
      return [computed];
    case 'FunctionExpression':
    case 'ArrowFunctionExpression':
      return [{ kind: 'closure', node, scope }];
    case 'ArrayExpression': {
      const { items, more } = readArguments(node.elements, scope);
      const { node: owner } = scope.frame;
      return [more ? reading.listOf(owner, union(more, ...items)) : reading.compound(owner, items)];
    }
    case 'ObjectExpression':
      return readObject(node, scope);
    case 'MemberExpression':
      return readMember(node, scope);
    case 'ChainExpression':
      return union(evaluate(node.expression, scope), [nothing]);
    case 'CallExpression':
      return readCall(node, scope, false);
    case 'NewExpression': {
      const { items, more = [] } = readArguments(node.arguments, scope);
      const isList = node.callee.type === 'Identifier' && node.callee.name === 'Array' && items.length === 1;
      return isList
        ? [reading.listOf(scope.frame.node, [pastTheEnd])]
        : callUnknown([evaluate(node.callee, scope), ...items, more], scope);
    }
    case 'TaggedTemplateExpression':
      return callUnknown(readArguments([node.tag, ...node.quasi.expressions], scope).items, scope);
    case 'UnaryExpression':
      return readUnary(node, scope);
    case 'BinaryExpression':
      return readBinary(node, scope);
    case 'UpdateExpression':
    case 'AssignmentExpression':
      return readAssignment(node, scope);
    case 'LogicalExpression':
    case 'ConditionalExpression':
    case 'SequenceExpression':
      return choose(node, scope, (result) => evaluate(result, scope));
    case 'ClassExpression':
      return readClass(node, scope);
    case 'YieldExpression':
    case 'AwaitExpression':
      return callUnknown(node.argument ? [evaluate(node.argument, scope)] : [], scope);
    default:
      return [unknown];
  }
}

/** Reads an expression that JavaScript takes for true or false. */
export function test(node: Acorn.Expression, form: Test, site: Site): Abstract {
  const { scope } = site;
  // In `if (isChecked && i.lt(n))`, the mistake is plain only in the second part.
  if (isChoice(node) && (node as Acorn.LogicalExpression).operator !== '??') {
    return choose(node, scope, (result) => test(result, form, site));
  }
  const value = evaluate(node, scope);
  scope.reading.mistakes.test(node, value, form, site);
  return value;
}

/** Reads an expression whose result nothing takes. */
export function drop(node: Acorn.Expression, scope: Scope): Abstract {
  if (isChoice(node)) return choose(node, scope, (result) => drop(result, scope));
  return node.type === 'CallExpression' ? readCall(node, scope, true) : evaluate(node, scope);
}

/** Reads the branches that depend on `condition`. If they add to the kernel, then that depends on it too. */
export function branchOn<R>(condition: Abstract, { reading }: Scope, branches: readonly (() => R)[]): R[] {
  const before = reading.kernelCalls;
  const results = branches.map((branch) => reading.maybe(branch));
  if (reading.kernelCalls > before) reading.mistakes.use(only('stale', condition));
  return results;
}

/** Reads a class. Its instances are not followed, so any of its members may run at any time. */
export function readClass(node: Acorn.Class, outer: Scope): Abstract {
  const scope = outer.nested();
  for (const name of ['this', ...namesIn(node.id ?? null)]) scope.declare(name, [unknown]);
  const parts = node.body.body.flatMap((member) => {
    if (member.type === 'StaticBlock') throw new Unreadable();
    return [member.computed ? member.key : undefined, member.value];
  });
  for (const part of [node.superClass, ...parts]) {
    if (part) scope.reading.atAnyTime(() => escapeInto(evaluate(part, scope), scope));
  }
  return [unknown];
}

/** The key of a property, as it is written after a dot or in brackets. */
function keyAt(node: Expression, isComputed: boolean, scope: Scope): Key {
  if (node.type === 'PrivateIdentifier') return `#${node.name}`;
  return !isComputed && node.type === 'Identifier' ? node.name : keyOf(evaluate(node, scope));
}

/** Assigns `value` to the names and properties of a pattern. */
export function bind(target: Acorn.Pattern, value: Abstract, write: Write): void {
  const { scope } = write;
  const { reading } = scope;
  switch (target.type) {
    case 'Identifier': {
      const cell = scope.lookUp(target.name);
      // A declaration finds its variable empty, and is no effect.
      if (cell.value.length === 0) cell.value = value;
      else reading.assign(cell, value, write);
      break;
    }
    case 'MemberExpression':
      writeProperty(evaluate(target.object, scope), keyAt(target.property, target.computed, scope), value, write);
      break;
    case 'AssignmentPattern': {
      const fallback = reading.maybe(() => evaluate(target.right, scope));
      const given = value.filter((atom) => atom !== nothing);
      bind(target.left, union(given, fallback), write);
      break;
    }
    case 'ArrayPattern':
      for (const [index, element] of target.elements.entries()) {
        if (element?.type === 'RestElement') {
          bind(element.argument, [reading.listOf(scope.frame.node, elementsOf(value, scope))], write);
        } else if (element) bind(element, elementAt(value, index, write), write);
      }
      break;
    case 'ObjectPattern':
      for (const each of target.properties) {
        if (each.type === 'RestElement') bind(each.argument, callUnknown([value], scope), write);
        else bind(each.value, readProperty(value, keyAt(each.key, each.computed, scope), scope), write);
      }
      break;
  }
}

function elementAt(value: Abstract, index: number, { scope }: Write): Abstract {
  const isList = value.every((atom) => atom.kind === 'compound' && atom.isList);
  return isList ? readProperty(value, `${index}`, scope) : union(elementsOf(value, scope), [nothing]);
}

/** Reads a list of arguments or elements. */
function readArguments(
  nodes: readonly (Acorn.Expression | Acorn.SpreadElement | null)[],
  scope: Scope,
): { items: Abstract[]; more?: Abstract } {
  const items: Abstract[] = [];
  let more: Abstract | undefined;
  for (const node of nodes) {
    const value = node ? evaluate(node.type === 'SpreadElement' ? node.argument : node, scope) : [nothing];
    const added = node?.type === 'SpreadElement' ? itemsOf(value, scope) : [value];
    if (added && !more) items.push(...added);
    else more = union(more ?? [], ...(added ?? [elementsOf(value, scope)]));
  }
  return { items, more };
}

/** Reads a call, whose result may be dropped. */
function readCall(node: Acorn.CallExpression, scope: Scope, isDropped: boolean): Abstract {
  const { reading } = scope;
  const member = node.callee.type === 'MemberExpression' ? node.callee : undefined;
  const target = evaluate(member?.object ?? node.callee, scope);
  const key = member && keyAt(member.property, member.computed, scope);
  const { items: args, more } = readArguments(node.arguments, scope);
  if (member && !member.optional) noteRequired(target, scope);
  const { effects, kernelCalls } = reading;
  const call = { node, args, more, scope };
  const result = member ? callMethod(target, key, call) : reading.call(target, args, scope, call);
  // A minifier turns `const unused = x.sqrt()` into a bare call, so there only a call on a variable shows a mistake.
  const isOnVariable = only('traced', target).some(({ lineage }) => lineage.at(-1)?.isVariable);
  if (isDropped && reading.tryDepth === 0 && (isOnVariable || !scope.source.isMinified)) {
    const made = unmarked(result).flatMap((atom) => (isNewList(atom) ? contentsOf(atom, scope) : [atom]));
    // A hook that was chosen for this kernel is called for what another might do.
    const isPure =
      made.length > 0 && made.every((atom) => atom.kind === 'traced' && atom.isPure && atom.route !== node);
    reading.mistakes.drop({ node, scope }, isPure && reading.effects === effects && reading.kernelCalls > kernelCalls);
  }
  return orUnknown(result);
}

function noteRequired(value: Abstract, { frame, reading }: Scope): void {
  reading.require(value);
  const [atom, ...others] = value;
  const isParameter = atom?.kind === 'traced' && others.length === 0 && atom.route === frame.node;
  if (isParameter && frame.straightRegion === reading.region) atom.isRequired = true;
}

function isNewList(atom: Atom): atom is Compound {
  return atom.kind === 'compound' && atom.isList && !atom.real;
}

type Choice = Acorn.LogicalExpression | Acorn.ConditionalExpression | Acorn.SequenceExpression;

function isChoice(node: Acorn.Expression): node is Choice {
  return ['LogicalExpression', 'ConditionalExpression', 'SequenceExpression'].includes(node.type);
}

/** Reads an expression that gives one of its parts. `readResult` reads those that nothing else is done with. */
function choose(node: Choice, scope: Scope, readResult: (result: Acorn.Expression) => Abstract): Abstract {
  const site = { node, scope };
  if (node.type === 'SequenceExpression') {
    for (const each of node.expressions.slice(0, -1)) drop(each, scope);
    return readResult(node.expressions.at(-1) as Acorn.Expression);
  }
  if (node.type === 'ConditionalExpression') {
    const condition = test(node.test, '?:', site);
    const results = branchOn(condition, scope, [() => readResult(node.consequent), () => readResult(node.alternate)]);
    return union(only('stale', condition), ...results);
  }
  const isNullTest = node.operator === '??' || (node.operator === '&&' && asksForType(node, scope));
  const left = isNullTest ? readNullable(node, scope) : test(node.left, node.operator as Test, site);
  return union(left, ...branchOn(left, scope, [() => readResult(node.right)]));
}

/** `x ?? y` gives x if that is traced, which is right. Only `p.at(i) ?? y` expects what no pointer does. */
function readNullable(node: Acorn.LogicalExpression, scope: Scope): Abstract {
  const { left } = node;
  const value = evaluate(left, scope);
  const callee = left.type === 'CallExpression' && left.callee.type === 'MemberExpression' ? left.callee : undefined;
  const isLoad = (callee?.property as Acorn.Identifier | undefined)?.name === 'at';
  if (isLoad && value.every((atom) => atom === scope.reading.resultAt(left, 'number', false))) {
    const remedy = 'A pointer has no end, so at() never gives undefined. Load inside when(i.lt(n), () => { ... }).';
    scope.reading.mistakes.report({ node, scope }, 'expects a load to be missing', remedy);
  }
  return value;
}

function readName(name: string, scope: Scope): Abstract {
  if (name === 'eval') throw new Unreadable();
  const { value } = scope.lookUp(name);
  // A helper that counts its own calls, as an allocator does, means to count those of the trace.
  const isOwnCount = (atom: Abstract[number]): boolean => atom.kind === 'stale' && atom.helper === scope.frame.node;
  return orUnknown(value.some(isOwnCount) ? value.filter((atom) => !isOwnCount(atom)) : value);
}

function readMember(node: Acorn.MemberExpression, scope: Scope): Abstract {
  const object = evaluate(node.object, scope);
  if (!node.computed) {
    const key = keyAt(node.property, false, scope);
    return key?.startsWith('#') ? [unknown] : readProperty(object, key, scope);
  }
  const index = evaluate(node.property, scope);
  return union(readProperty(object, keyOf(index), scope), only('stale', index));
}

function readObject(node: Acorn.ObjectExpression, scope: Scope): Abstract {
  const { reading } = scope;
  const object = reading.compound(scope.frame.node);
  for (const property of node.properties) {
    if (property.type === 'SpreadElement') {
      for (const atom of evaluate(property.argument, scope)) {
        reading.widen(object.rest, atom.kind === 'compound' ? union(contentsOf(atom, scope), [nothing]) : [unknown]);
      }
      continue;
    }
    const key = keyAt(property.key, property.computed, scope);
    const value = evaluate(property.value, scope);
    if (property.kind !== 'init') escapeInto(value, scope);
    if (key === undefined) reading.widen(object.rest, value);
    else if (property.kind === 'init') object.cells.set(key, reading.cell(value));
    else object.cells.set(key, { ...reading.cell([unknown]), isAccessor: true });
  }
  return [object];
}

function readUnary(node: Acorn.UnaryExpression, scope: Scope): Abstract {
  const { operator, argument } = node;
  // Minifiers write `true` as `!0`.
  if (operator === '!' && argument.type === 'Literal') return [atomOf(scope.reading, !argument.value)];
  if (operator === '!') return computedFrom(test(argument, '!', { node, scope }));
  if (operator === 'delete' && argument.type === 'MemberExpression') {
    bind(argument, [nothing], { node, scope, operator });
    return [computed];
  }
  const value = evaluate(argument, scope);
  if (operator === 'typeof') guard(value, scope);
  return operator === 'void' ? [nothing] : computedFrom(value);
}

function readBinary(node: Acorn.BinaryExpression, scope: Scope): Abstract {
  const [left, right] = [evaluate(node.left, scope), evaluate(node.right, scope)];
  const { mistakes } = scope.reading;
  if (node.operator === 'instanceof') guard(left, scope);
  if (/^[=!]==?$/.test(node.operator)) {
    // `x !== x` is the test for NaN, and no question of identity.
    const isSelf = node.left.type === 'Identifier' && node.left.name === (node.right as Acorn.Identifier).name;
    mistakes.compare(node.left, left, isSelf ? [computed] : right, '===', { node, scope });
    mistakes.compare(node.right, right, left, '===', { node, scope });
  }
  // A count that goes into a name, here or in a template, is meant to be that of the trace.
  const isName =
    node.operator === '+' && only('literal', union(left, right)).some(({ value }) => typeof value === 'string');
  return isName ? [computed] : computedFrom(left, right);
}

function readAssignment(node: Acorn.AssignmentExpression | Acorn.UpdateExpression, scope: Scope): Abstract {
  const { operator } = node;
  const [target, source] = node.type === 'UpdateExpression' ? [node.argument] : [node.left, node.right];
  const isWorkedOut = /^(Call|New|Array|Object|Logical)Expression$/.test(source?.type ?? '');
  const write = { node, scope, operator, isWorkedOut };
  const { kernelCalls } = scope.reading;
  const assign = (value: Abstract): Abstract => {
    bind(target as Acorn.Pattern, value, { ...write, isNewlyTraced: scope.reading.kernelCalls > kernelCalls });
    return value;
  };
  const readSource = (): Abstract => (source ? evaluate(source, scope) : []);
  if (operator === '=') return assign(readSource());
  const isTest = operator === '&&=' || operator === '||=';
  const operand = target as Acorn.Expression;
  const old = isTest ? test(operand, operator === '&&=' ? '&&' : '||', write) : evaluate(operand, scope);
  if (!isTest && operator !== '??=') return assign(computedFrom(old, readSource()));
  const assigned = scope.reading.maybe(() => assign(readSource()));
  return union(old, assigned);
}

function guard(value: Abstract, { frame }: Scope): void {
  // A predicate such as `(x) => typeof x === 'number'` asks on behalf of its caller.
  const sole = soleStatement(frame.node.body);
  const answer = sole?.type === 'ReturnStatement' ? sole.argument : sole;
  const depth = answer?.type === 'BinaryExpression' ? 2 : 1;
  for (const traced of only('traced', value)) for (const each of traced.lineage.slice(0, depth)) each.isGuarded = true;
}

/** Whether it starts as `x && x.type` does, which is the older way to write `x?.type`. */
function asksForType({ left, right }: Acorn.LogicalExpression, { source }: Scope): boolean {
  return excerpt(source, right).startsWith(`${excerpt(source, left)}.type`);
}

/** `object[key](...)` */
function callMethod(object: Abstract, key: Key, call: Call): Abstract {
  const { args, more = [], scope } = call;
  if (only('traced', object).length > 0) scope.reading.mistakes.use(object);
  const results = unmarked(object).map((atom): Abstract => {
    const unread = (): Abstract => callUnknown([[atom], ...args, more], scope);
    if (atom.kind === 'traced') return kernelMethod(atom, key, call) ?? unread();
    if (atom.kind === 'unknown') return comparisonWithTraced(key, call) ?? unread();
    if (atom.kind === 'literal' && typeof atom.value !== 'string') return [];
    if (atom.kind === 'literal' || atom.kind === 'computed') return callUnknown(args, scope);
    if (key === 'call' && (atom.kind === 'closure' || (atom.kind === 'compound' && typeof atom.real === 'function'))) {
      return scope.reading.call([atom], args.slice(1), scope, { ...call, self: args[0] });
    }
    if (atom.kind !== 'compound') return unread();
    if (atom.isList) return listMethod(atom, key, call) ?? unread();
    const method = key?.startsWith('#') ? [unknown] : readProperty([atom], key, scope);
    return scope.reading.call(method, args, scope, { ...call, self: [atom] });
  });
  return union(...results);
}
