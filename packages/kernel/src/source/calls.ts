// Reads calls, and follows them into the user's helpers.

import { isProxy } from 'node:util/types';
import type * as Acorn from 'acorn';
import {
  type Abstract,
  type Atom,
  type Compound,
  handOver,
  nothing,
  only,
  union,
  unknown,
  unmarked,
} from './abstract.ts';
import { builtinFunction, listMethod } from './builtins.ts';
import { internalsOf } from './closure.ts';
import { evaluate, keyAt } from './expressions.ts';
import { atomOf, contentsOf, elementsOf, itemsOf, type Key, orUnknown, readProperty } from './heap.ts';
import { kernelFunction, kernelMethod } from './kernel-api.ts';
import { bind } from './patterns.ts';
import type { Reading } from './reading.ts';
import { Scope, Surroundings } from './scope.ts';
import { readBlock, readResult } from './statements.ts';
import { alwaysLeaves, type FunctionNode, isBound, nameOf, namesIn, sourceOf, varNamesOf } from './syntax.ts';

/** How a function is called, beside its arguments. */
export interface CallOptions {
  readonly self?: Abstract;
  /** What any further arguments are, after a spread list of unknown length. */
  readonly more?: Abstract;
  /** The call as it is written, if it is. */
  readonly node?: Acorn.CallExpression;
  /** Whether the arguments are always of these kinds, as when `@cu/kernel` is the caller. */
  readonly hasFixedArguments?: boolean;
  /** Whether the caller drops the result of every function that it is given, or tests it. */
  readonly result?: 'dropped' | 'tested';
}

/** A call of a function whose meaning is known, and so is not read. */
export interface Call extends CallOptions {
  readonly node: Acorn.CallExpression;
  readonly args: readonly Abstract[];
  readonly scope: Scope;
}

/** Deeper helpers are left unread. */
const maxDepth = 32;

/** Reads a list of arguments or elements. */
export function readArguments(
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
export function readCall(node: Acorn.CallExpression, scope: Scope, isDropped: boolean): Abstract {
  const { reading } = scope;
  const member = node.callee.type === 'MemberExpression' ? node.callee : undefined;
  const target = evaluate(member?.object ?? node.callee, scope);
  const key = member && keyAt(member.property, member.computed, scope);
  const { items: args, more } = readArguments(node.arguments, scope);
  if (member && !member.optional) noteRequired(target, scope);
  const { effects, kernelCalls } = reading;
  const call = { node, args, more, scope };
  const result = member ? callMethod(target, key, call) : callFunction(target, args, scope, call);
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

/** Reads a call of each function that `callee` might be. */
export function callFunction(callee: Abstract, args: readonly Abstract[], scope: Scope, how: CallOptions): Abstract {
  const results = callee.map((atom): Abstract => {
    if (atom.kind === 'closure')
      return enter(atom.node, atom.scope, args, how) ?? callUnread([[atom]], args, scope, how);
    if (atom.kind === 'compound' && typeof atom.real === 'function') return callReal(atom.real, args, scope, how);
    return atom.kind === 'unknown' ? callUnread([], args, scope, how) : [];
  });
  return union(...results);
}

/** Reads a call of code that is not read, which may do anything with what it is given. */
export function callUnknown(given: readonly Abstract[], scope: Scope): Abstract {
  escapeInto(union(...given), scope);
  return [unknown];
}

/** Notes that code which is not read has `value`: it may use it, change it, or call it any number of times. */
export function escapeInto(value: Abstract, scope: Scope, seen = new Set<Atom>()): void {
  const { reading } = scope;
  reading.effects++;
  reading.step(value.length);
  for (const atom of value) {
    if (seen.has(atom)) continue;
    seen.add(atom);
    if (atom.kind === 'traced') reading.mistakes.use([atom]);
    else if (atom.kind === 'closure') {
      reading.atAnyTime(() =>
        escapeInto(enter(atom.node, atom.scope, [], { more: [unknown] }, true) ?? [], scope, seen),
      );
    } else if (atom.kind === 'compound') {
      for (const cell of [atom.rest, ...atom.cells.values()]) {
        // What was there before the trace holds only such things, unless the trace has added to it.
        const held = atom.real ? cell.value.filter((each) => each.kind !== 'compound' || !each.real) : cell.value;
        escapeInto(held, scope, seen);
      }
      if (!atom.real) reading.widen(atom.rest, [unknown]);
      atom.length = undefined;
    }
  }
}

/** Reads a call of a function that was there before the trace, if it has a source. */
export function enterReal(
  fn: object,
  args: readonly Abstract[],
  reading: Reading,
  how: CallOptions,
): Abstract | undefined {
  if (isProxy(fn)) return undefined;
  const source = sourceOf(fn, reading);
  if (source) return enter(source.node, surroundingsOf(reading, fn, source), args, how);
  const { bound } = isBound(fn) ? internalsOf(fn, reading) : {};
  if (!bound) return undefined;
  const [self, ...first] = [bound.self, ...bound.args].map((value) => [atomOf(reading, value)]);
  return enterReal(bound.target as object, [...first, ...args], reading, { ...how, self });
}

const surroundings = new WeakMap<Atom, Surroundings>();

function surroundingsOf(reading: Reading, fn: object, source: Scope['source']): Surroundings {
  const atom = atomOf(reading, fn);
  const found = surroundings.get(atom) ?? new Surroundings(reading, fn, source);
  if (atom.kind === 'compound') surroundings.set(atom, found);
  return found;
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

function callMethod(object: Abstract, key: Key, call: Call): Abstract {
  const { args, scope } = call;
  if (only('traced', object).length > 0) scope.reading.mistakes.use(object);
  const results = unmarked(object).map((atom): Abstract => {
    if (atom.kind === 'traced') return kernelMethod(atom, key, call) ?? callUnread([[atom]], args, scope, call);
    if (atom.kind === 'literal' && typeof atom.value !== 'string') return [];
    if (atom.kind === 'literal' || atom.kind === 'computed') return callUnknown(args, scope);
    if (key === 'call' && (atom.kind === 'closure' || (atom.kind === 'compound' && typeof atom.real === 'function'))) {
      return callFunction([atom], args.slice(1), scope, { ...call, self: args[0] });
    }
    if (atom.kind !== 'compound') return callUnread([[atom]], args, scope, call);
    if (atom.isList) return listMethod(atom, key, call) ?? callUnknown([[atom], ...args, call.more ?? []], scope);
    const method = key?.startsWith('#') ? [unknown] : readProperty([atom], key, scope);
    return callFunction(method, args, scope, { ...call, self: [atom] });
  });
  return union(...results);
}

function callReal(fn: object, args: readonly Abstract[], scope: Scope, how: CallOptions): Abstract {
  const { reading } = scope;
  const model = kernelFunction(fn) ?? builtinFunction(fn);
  if (model && how.node) return model({ ...how, node: how.node, args, scope });
  const result = model || reading.isLong ? undefined : enterReal(fn, args, reading, how);
  if (!result) return callUnread([how.self ?? []], args, scope, how);
  // A function that was chosen for this kernel may stand in for one that returns nothing.
  return how.node && !isFixedHelper(how.node.callee, fn, scope) ? handOver(result, how.node) : result;
}

function isFixedHelper(callee: Acorn.CallExpression['callee'], fn: object, scope: Scope): boolean {
  if (callee.type !== 'Identifier' || scope.local(callee.name)) return false;
  if (sourceOf(fn, scope.reading)?.node.id?.name === callee.name) return true;
  return nameOf(fn) === callee.name && scope.surroundings.isTopLevel(callee.name);
}

function callUnread(own: readonly Abstract[], args: readonly Abstract[], scope: Scope, how: CallOptions): Abstract {
  return callUnknown([...own, ...args, how.more ?? []], scope);
}

/** Reads the body of a function. Gives nothing for one that is too deep, or that runs later unless it may. */
function enter(
  node: FunctionNode,
  outer: Scope | Surroundings,
  args: readonly Abstract[],
  { self = [unknown], more, hasFixedArguments, result }: CallOptions,
  mayRunLater = false,
): Abstract | undefined {
  const { reading } = outer;
  // The first recursive call is read too, since it may leave out an argument.
  const isTooDeep = reading.stack.length > maxDepth || reading.stack.indexOf(node) !== reading.stack.lastIndexOf(node);
  if (isTooDeep || ((node.async || node.generator) && !mayRunLater)) return undefined;
  const frame = {
    node,
    dropsResult: result === 'dropped',
    testsResult: result === 'tested',
    results: [] as Abstract[],
  };
  const scope = new Scope(outer, frame);
  const further = more ? union(handOver(more, node), [nothing]) : [nothing];
  const handed = args.map((arg) => handOver(arg, node));
  const listFrom = (start: number): Abstract => {
    const items = handed.slice(start);
    return [more ? reading.listOf(node, union(further, ...items)) : reading.compound(node, items)];
  };

  reading.stack.push(node);
  reading.inRegion(() => {
    scope.frame.straightRegion = reading.region;
    if (node.type === 'FunctionExpression' && node.id) scope.declare(node.id.name, [unknown]);
    if (node.type !== 'ArrowFunctionExpression') {
      scope.declare('this', self);
      scope.declare('arguments', listFrom(0));
    }
    for (const name of varNamesOf(node)) scope.declare(name, [nothing]);
    for (const name of node.params.flatMap(namesIn)) scope.declare(name, []);
    for (const [index, param] of node.params.entries()) {
      const write = { node: param, scope, operator: '=' };
      const given = hasFixedArguments && param.type !== 'AssignmentPattern' ? args : handed;
      if (param.type === 'RestElement') bind(param.argument, listFrom(index), write);
      else bind(param, given[index] ?? further, write);
    }
    if (node.body.type !== 'BlockStatement') return readResult(node.body, scope);
    readBlock(node.body.body, scope);
    if (!alwaysLeaves(node.body)) frame.results.push([nothing]);
  });
  reading.stack.pop();
  return union(...frame.results);
}
