// What JavaScript's own functions do with traced values and with callbacks, for those that kernels often use.

import {
  type Abstract,
  type Compound,
  computed,
  computedFrom,
  handOver,
  nothing,
  only,
  pastTheEnd,
  union,
  unknown,
} from './abstract.ts';
import { elementsOf, type Key, shuffle } from './heap.ts';
import type { Call, CallOptions, Model } from './reading.ts';

function comparing(form: '===' | 'Number'): Model {
  return ({ node, args: [value = [], other = [computed]], scope }) => {
    scope.reading.mistakes.compare(node, value, other, form, { node, scope });
    return computedFrom(value, other);
  };
}

const truth: Model = ({ node, args: [value = []], scope }) => {
  scope.reading.mistakes.test(node, value, 'Boolean', { node, scope });
  return computedFrom(value);
};

const listFrom: Model = (call) => {
  const { args, scope } = call;
  const [source = [], map] = args;
  const isLengthOnly = source.every((atom) => atom.kind === 'compound' && !atom.isList && atom.cells.has('length'));
  const element = isLengthOnly ? [nothing] : elementsOf(source, scope);
  return newList(map ? callForEach(map, [element, [computed]], call) : element, call);
};

const arithmetic: Model = ({ args, more = [] }) => computedFrom(more, ...args);

/** Transpilers that keep names pass each function through `defineProperty`. */
const firstArgument: Model = ({ args }) => args[0] ?? [unknown];

let functions: Map<unknown, Model> | undefined;

/** The model of one of JavaScript's functions. */
export function builtinFunction(fn: object): Model | undefined {
  const mathematics = (): unknown[] => Object.getOwnPropertyNames(Math).map((name) => Reflect.get(Math, name));
  functions ??= new Map<unknown, Model>([
    [Boolean, truth],
    [Object.is, comparing('===')],
    [Number.isNaN, comparing('Number')],
    [Number.isFinite, comparing('Number')],
    [Array.from, listFrom],
    [Object.freeze, firstArgument],
    [Object.defineProperty, firstArgument],
    ...[Number, BigInt, String, Array.isArray, ...mathematics()].map((each) => [each, arithmetic] as const),
  ]);
  return functions.get(fn);
}

/** Reads a call of a method of a list, if its meaning is known. */
export function listMethod(list: Compound, name: Key, call: Call): Abstract | undefined {
  const { node, args, more = [], scope } = call;
  const { reading } = scope;
  const element = elementsOf([list], scope);
  const [first = []] = args;
  const visit = (result?: CallOptions['result']): Abstract =>
    callForEach(first, [element, [computed], [list]], call, result);
  switch (name) {
    case 'forEach':
      visit('dropped');
      return [nothing];
    case 'map':
      return newList(visit(), call);
    case 'flatMap':
      return newList(flattened(visit(), call), call);
    case 'filter':
      // `filter(Boolean)` is the usual way to leave out what is missing.
      if (!only('compound', first).some(({ real }) => real === Boolean)) visit('tested');
      return newList(element, call);
    case 'find':
    case 'findLast':
      visit('tested');
      return union(element, [nothing]);
    case 'some':
    case 'every':
    case 'findIndex':
      return computedFrom(visit('tested'));
    case 'includes':
    case 'indexOf':
      reading.mistakes.compare(node, first, only('traced', element).length ? [unknown] : element, 'search', call);
      return computedFrom(first, element);
    case 'reduce':
    case 'reduceRight': {
      const total = reading.cell(args[1] ?? element);
      const how = { hasFixedArguments: true };
      reading.repeatedly(() =>
        reading.widen(total, reading.call(first, [total.value, element, [computed], [list]], scope, how)),
      );
      return total.value;
    }
    case 'slice':
    case 'toReversed':
      return newList(element, call);
    case 'concat':
      return newList(union(element, flattened(union(more, ...args), call)), call);
    case 'entries':
      return newList([reading.compound(scope.frame.node, [[computed], element])], call);
    case 'at':
      return union(element, [pastTheEnd]);
    case 'push':
    case 'unshift':
    case 'fill':
      shuffle(list, scope);
      reading.assign(list.rest, union(more, ...args), { node, scope, operator: 'push' }, false);
      return name === 'fill' ? [list] : [computed];
    case 'splice':
      reading.assign(list.rest, [], { node, scope, operator: 'pop' }, false);
      return undefined;
    case 'pop':
    case 'shift':
      shuffle(list, scope);
      reading.assign(list.rest, [], { node, scope, operator: 'pop' }, false);
      return union(element, [nothing]);
    default:
      return undefined;
  }
}

function callForEach(callback: Abstract, args: Abstract[], call: Call, result?: CallOptions['result']): Abstract {
  const { node, scope } = call;
  // A callback that is written in place is for this list alone. Any other is a helper, with other callers.
  const isInPlace = node.arguments.some((arg) => only('closure', callback).some((each) => each.node === arg));
  const how = { node, hasFixedArguments: isInPlace, result: isInPlace ? result : undefined };
  const given = args.map((arg) => (isInPlace ? arg : handOver(arg, node)));
  let results: Abstract = [];
  scope.reading.repeatedly(() => {
    results = union(results, scope.reading.call(callback, given, scope, how));
  });
  if (result === 'tested' && !isInPlace) scope.reading.mistakes.test(node, handOver(results, node), 'callback', call);
  return results;
}

function flattened(value: Abstract, { scope }: Call): Abstract {
  return union(...value.map((atom) => (atom.kind === 'compound' && atom.isList ? elementsOf([atom], scope) : [atom])));
}

function newList(element: Abstract, { scope }: Call): Abstract {
  return [scope.reading.listOf(scope.frame.node, element)];
}
