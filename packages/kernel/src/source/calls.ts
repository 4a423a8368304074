// Follows calls into the user's functions.

import { isProxy } from 'node:util/types';
import type * as Acorn from 'acorn';
import { type Abstract, type Atom, handOver, nothing, union, unknown } from './abstract.ts';
import { builtinFunction } from './builtins.ts';
import { internalsOf } from './closure.ts';
import { bind } from './expressions.ts';
import { atomOf, callUnknown } from './heap.ts';
import { kernelFunction } from './kernel-api.ts';
import type { CallOptions, Reading } from './reading.ts';
import { Scope, Surroundings } from './scope.ts';
import { readBlock, readResult } from './statements.ts';
import { alwaysLeaves, type FunctionNode, nameOf, namesIn, sourceOf, varNamesOf } from './syntax.ts';

/** Deeper helpers are left unread. */
const maxDepth = 32;

/** Reads a call of each function that `callee` might be. */
export function callFunction(callee: Abstract, args: readonly Abstract[], scope: Scope, how: CallOptions): Abstract {
  const unread = (own: Abstract): Abstract => callUnknown([own, ...args, how.more ?? []], scope);
  const results = callee.map((atom): Abstract => {
    if (atom.kind === 'closure')
      return enter(atom.node, atom.scope, args, how) ?? (how.isFromUnreadCode ? [] : unread([atom]));
    if (atom.kind === 'compound' && typeof atom.real === 'function')
      return callReal(atom.real, args, scope, how) ?? unread(how.self ?? []);
    return atom.kind === 'unknown' ? unread([]) : [];
  });
  return union(...results);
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
  const { bound } = nameOf(fn).startsWith('bound ') ? internalsOf(fn, reading) : {};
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

function callReal(fn: object, args: readonly Abstract[], scope: Scope, how: CallOptions): Abstract | undefined {
  const { reading } = scope;
  const model = kernelFunction(fn) ?? builtinFunction(fn);
  if (model && how.node) return model({ ...how, node: how.node, args, scope });
  const result = model || reading.isLong ? undefined : enterReal(fn, args, reading, how);
  // A function that was chosen for this kernel may stand in for one that returns nothing.
  return result && how.node && !isFixedHelper(how.node.callee, fn, scope) ? handOver(result, how.node) : result;
}

function isFixedHelper(callee: Acorn.CallExpression['callee'], fn: object, scope: Scope): boolean {
  if (callee.type !== 'Identifier' || scope.local(callee.name)) return false;
  if (sourceOf(fn, scope.reading)?.node.id?.name === callee.name) return true;
  return nameOf(fn) === callee.name && scope.surroundings.isTopLevel(callee.name);
}

/** Reads the body of a function. Gives nothing for one that is too deep, or that would run later, as an async one does. */
function enter(
  node: FunctionNode,
  outer: Scope | Surroundings,
  args: readonly Abstract[],
  { self = [unknown], more, hasFixedArguments, result, isFromUnreadCode }: CallOptions,
): Abstract | undefined {
  const { reading } = outer;
  // The first recursive call is read too, since it may leave out an argument.
  const isTooDeep = reading.stack.length > maxDepth || reading.stack.indexOf(node) !== reading.stack.lastIndexOf(node);
  if (isTooDeep || ((node.async || node.generator) && !isFromUnreadCode)) return undefined;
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
