// What the functions and methods of this package do, as far as a reading needs to know.

import { asm } from '../inline/asm.ts';
import { block } from '../language/block.ts';
import { breakLoop, continueLoop, exit, loopWhile, range, when } from '../language/control.ts';
import { commitCopies, copyAsync, waitForCopies } from '../language/copies.ts';
import { assert, printf } from '../language/diagnostics.ts';
import { fast } from '../language/fast.ts';
import { local, shared } from '../language/memory.ts';
import { pack } from '../language/packed.ts';
import { Pointer } from '../language/pointer.ts';
import { target } from '../language/target.ts';
import { barrier, blockIdx, fence, globalIndex, globalSize, threadIdx } from '../language/threads.ts';
import { constant, select, Variable, variable } from '../language/variable.ts';
import { warp } from '../language/warp.ts';
import { maxVectorLength } from '../language/words.ts';
import { tile } from '../tiles/language/functions.ts';
import { TileVariable } from '../tiles/language/tile.ts';
import { ConstTracedArray, TracedArray } from '../tiles/language/traced-array.ts';
import { type Abstract, nothing, only, type Traced, union, unknown } from './abstract.ts';
import { callUnknown, contentsOf, itemsOf, type Key, keyOf, readProperty } from './heap.ts';
import type { Call, Model } from './reading.ts';
import type { Scope } from './scope.ts';
import { soleStatement } from './syntax.ts';

/** `pure` only makes its result, `read` may be wanted without it, and `effect` changes something. */
type Purity = 'pure' | 'read' | 'effect';

/** Stands for a `range` that cannot be looked up, since many programs have one of their own. */
const someRange = (): void => {};

/** What these names are taken for where they cannot be looked up. Others, such as `blockDim`, are often a program's own. */
export const assumedNames: ReadonlyMap<string, unknown> = new Map(
  Object.entries({
    ...{ globalIndex, globalSize, threadIdx, blockIdx, warp, when, loopWhile, variable, range: someRange },
    ...{ Array, Boolean, Math, Number, Object },
  }),
);

const comparisons = ['eq', 'ne', 'lt', 'le', 'gt', 'ge'];
const conditions = new Set([...comparisons, 'and', 'or', 'xor', 'not', 'isNaN', 'isInf', 'isFinite']);

function giving(sort: Traced['sort'] | undefined, purity: Purity): Model {
  return ({ node, args, more = [], scope }) => {
    const { reading } = scope;
    reading.mistakes.use(withContents(union(more, ...args), scope));
    for (const arg of args) reading.require(arg);
    reading.kernelCalls++;
    if (purity === 'effect') reading.effects++;
    return [sort ? reading.resultAt(node, sort, purity === 'pure') : nothing];
  };
}

/** A vector's values and a mask are inside a list and an object, and those of `asm` are in lists inside two objects. */
function withContents(value: Abstract, scope: Scope, depth = 3): Abstract {
  const contents = depth > 0 ? only('compound', value).map((each) => contentsOf(each, scope)) : [];
  return contents.length > 0 ? union(value, withContents(union(...contents), scope, depth - 1)) : value;
}

const statement = giving(undefined, 'effect');

/** Its length is JavaScript's to work out, wherever it does that. */
const memory: Model = (call) => giving('pointer', 'read')({ ...call, args: [] });

const newVariable: Model = (call) => {
  call.scope.reading.resultAt(call.node, 'number', false).isVariable = true;
  return giving('number', 'read')(call);
};

const branch: Model = (call) => {
  const { node, args, scope } = call;
  statement({ ...call, args: args.slice(0, 1) });
  for (const body of args.slice(1)) {
    if (args.length === 2) refuseBareReturn(body, call);
    scope.reading.onDevice('when', body, () => scope.reading.call(body, [], scope, { node, result: 'dropped' }));
  }
  return [nothing];
};

const countedLoop: Model = (call) => {
  const { node, args, more, scope } = call;
  const body = more ?? args.at(-1) ?? [];
  statement({ ...call, args: more ? args : args.slice(0, -1) });
  const index = [scope.reading.resultAt(node, 'number', false)];
  const how = { node, result: 'dropped', hasFixedArguments: true } as const;
  scope.reading.onDevice('range', body, () => scope.reading.call(body, [index], scope, how));
  return [nothing];
};

/** Only a loop on the device can have a traced bound. */
const loopIfTraced: Model = (call) =>
  call.args.length > 1 && call.args.some(isTraced)
    ? countedLoop(call)
    : callUnknown([...call.args, call.more ?? []], call.scope);

const loopOverTiles: Model = (call) => {
  const { node, args, scope } = call;
  const [counts = [], body = []] = args;
  statement({ ...call, args: [counts] });
  const index = [scope.reading.resultAt(node, 'number', false)];
  const indexes = itemsOf(counts, scope)?.map(() => index);
  const how = { node, result: 'dropped', hasFixedArguments: true, more: indexes ? undefined : index } as const;
  scope.reading.onDevice('tile.forEach', body, () => scope.reading.call(body, indexes ?? [], scope, how));
  return [nothing];
};

/** Its function of elements is read when it is called, with the values that it is given. */
const tileByFunction: Model = (call) => {
  callUnknown(call.args, call.scope);
  return giving('tile', 'effect')(call);
};

const truncation: Model = (call) => {
  statement(call);
  return call.self ?? [unknown];
};

const conditionalLoop: Model = (call) => {
  const { node, args, scope } = call;
  const [condition = [], body = []] = args;
  scope.reading.onDevice('loopWhile', union(condition, body), () => {
    statement({ ...call, args: [scope.reading.call(condition, [], scope, { node })] });
    scope.reading.call(body, [], scope, { node, result: 'dropped' });
  });
  return [nothing];
};

/** Its results are known where the source shows their types. Its text is JavaScript's to work out. */
const inlinePtx: Model = (call) => {
  const { node, args, scope } = call;
  const { reading } = scope;
  statement({ ...call, args: args.slice(1) });
  const [out, ...others] = readProperty(args[1] ?? [], 'out', scope);
  if (out?.kind !== 'compound' || out.real || others.length > 0 || out.rest.value.length > 0) return [unknown];
  const results = reading.compound(scope.frame.node);
  for (const [name, { value }] of out.cells) {
    const type = keyOf(value);
    const result =
      type === undefined ? unknown : reading.resultAt(node, type === 'bool' ? 'condition' : 'number', false);
    results.cells.set(name, reading.cell([result]));
  }
  return [results];
};

/** A reduction or a scan, whose result has the form of its values, as have the arguments of its function. */
function overBlock(givesTwo: boolean): Model {
  return (call) => {
    const { node, args, scope } = call;
    const { reading, frame } = scope;
    const [values = [], combine = []] = args;
    statement(call);
    const alike = (value: Abstract): Abstract =>
      union(value.map((atom) => (atom.kind === 'traced' ? reading.resultAt(node, atom.sort, false) : unknown)));
    const state = (): Abstract => {
      const items = only('compound', values).length > 0 ? itemsOf(values, scope) : undefined;
      return items ? [reading.compound(frame.node, items.map(alike))] : alike(values);
    };
    reading.repeatedly(() => {
      const combined = reading.call(combine, [state(), state()], scope, { node, hasFixedArguments: true });
      reading.mistakes.use(withContents(combined, scope));
    });
    return givesTwo ? [reading.compound(frame.node, [state(), state()])] : state();
  };
}

function refuseBareReturn(body: Abstract, { node, scope }: Call): void {
  const [closure] = only('closure', body);
  const sole = closure && body.length === 1 ? soleStatement(closure.node.body) : undefined;
  if (sole?.type !== 'ReturnStatement' || sole.argument) return;
  const remedy = "JavaScript's return ends only that function. Write exit(), breakLoop() or continueLoop().";
  scope.reading.mistakes.report({ node, scope }, 'has a branch that only returns', remedy);
}

let functions: Map<unknown, Model> | undefined;

/** The model of a function of this package. */
export function kernelFunction(fn: object): Model | undefined {
  const rows = (model: Model, ...all: unknown[]) => all.map((each) => [each, model] as const);
  functions ??= new Map([
    ...rows(branch, when),
    ...rows(countedLoop, range),
    ...rows(loopIfTraced, someRange),
    ...rows(conditionalLoop, loopWhile),
    ...rows(statement, breakLoop, continueLoop, exit, barrier, fence, warp.sync),
    ...rows(statement, copyAsync, commitCopies, waitForCopies),
    ...rows(statement, printf, assert),
    ...rows(inlinePtx, asm),
    ...rows(overBlock(false), block.reduce, block.scan),
    ...rows(overBlock(true), block.exclusiveScan),
    ...rows(() => [unknown], target),
    ...rows(loopOverTiles, tile.forEach),
    ...rows(tileByFunction, tile.from, tile.map),
    ...rows(giving('tile', 'pure'), tile.dot),
    ...rows(giving('tile', 'read'), tile.variable, ConstTracedArray.prototype.load),
    ...rows(giving('number', 'read'), tile.count, ConstTracedArray.prototype.at),
    ...rows(statement, TracedArray.prototype.store),
    ...rows(truncation, ConstTracedArray.prototype.truncate),
    ...rows(memory, shared, local),
    ...rows(giving('number', 'pure'), select, pack, ...Object.values(fast)),
    ...rows(giving('number', 'read'), constant, globalIndex, globalSize),
    ...rows(newVariable, variable),
    ...rows(giving('number', 'effect'), warp.shuffle, warp.shuffleUp, warp.shuffleDown, warp.shuffleXor, warp.ballot),
    ...rows(giving('condition', 'effect'), warp.all, warp.any),
  ]);
  return functions.get(fn);
}

/** Taken now, since a method that a user adds later may do anything. */
const valueMethods = methodsOf(Variable.prototype, 2);
const pointerMethods = [...methodsOf(Pointer.prototype, 2), 'sample', 'fetch', 'read', 'write'];
const tileMethods = methodsOf(TileVariable.prototype, 2);

/** The methods of an argument that have models, by name. */
export function modelledMethods(argument: object): [string, unknown][] {
  if (!(argument instanceof ConstTracedArray)) return [];
  return (['load', 'at', 'store', 'truncate'] as const).map((name) => [name, TracedArray.prototype[name]]);
}

/** The methods that give a list, with its length where that is fixed. */
const listLengths: Partial<Record<string, number>> = { frexp: 2, unpack: 2, sample: 4, fetch: 4, read: Number.NaN };

function methodsOf(prototype: object, depth: number): string[] {
  const own = Object.getOwnPropertyNames(prototype).filter((name) => name !== 'constructor');
  return depth === 1 ? own : [...own, ...methodsOf(Object.getPrototypeOf(prototype), depth - 1)];
}

/** Reads a call of a method of a traced value, a pointer or a tile, if it has that method. */
export function kernelMethod(self: Traced, name: Key, call: Call): Abstract | undefined {
  if (self.sort === 'tile') return tileMethod(name, call);
  if (name === undefined || !(self.sort === 'pointer' ? pointerMethods : valueMethods).includes(name)) return undefined;
  const { reading, frame } = call.scope;
  if (name === 'set' || name === 'store' || name === 'write') return statement(call);
  if (name === 'offset' || name === 'cast') return giving('pointer', 'pure')(call);
  if (name === 'load' || Object.hasOwn(listLengths, name)) {
    const element = giving('number', self.sort === 'pointer' ? 'effect' : 'pure')(call);
    const length = listLengths[name] ?? Number(keyOf(call.args[1] ?? []));
    if (!(length <= maxVectorLength)) return [reading.listOf(frame.node, element)];
    const items = Array.from({ length }, () => element);
    return [reading.compound(frame.node, items)];
  }
  if (self.sort === 'pointer') return giving('number', name === 'at' && call.args.length < 2 ? 'read' : 'effect')(call);
  return giving(conditions.has(name) ? 'condition' : 'number', 'pure')(call);
}

/** Reads `x.lt(n)` or its like for an `x` that is not known, if `n` is traced. Only a traced value is compared with one. */
export function comparisonWithTraced(name: Key, call: Call): Abstract | undefined {
  const isComparison = comparisons.includes(name ?? '') && call.args.length === 1 && call.args.every(isTraced);
  return isComparison ? giving('condition', 'effect')(call) : undefined;
}

function isTraced(value: Abstract): boolean {
  return value.length > 0 && value.every(({ kind }) => kind === 'traced');
}

function tileMethod(name: Key, call: Call): Abstract | undefined {
  if (name === undefined || !tileMethods.includes(name)) return undefined;
  if (name === 'set' || name === 'addProduct') return statement(call);
  return (name === 'map' || name === 'reduce' ? tileByFunction : giving('tile', 'pure'))(call);
}
