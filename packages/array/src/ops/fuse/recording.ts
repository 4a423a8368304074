// One trace of a fused function: what it computes, what it writes, and which calls it holds for.

import { type DType, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { type Argument, Expression, type Operation, type Term } from '../../codegen/expression.ts';
import { checkUsable } from '../../core/checks.ts';
import { cannotFuse, fusing } from '../../core/fusing.ts';
import { type Shape, sameShape } from '../../core/layout.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { promote } from '../../core/promotion.ts';
import type { ReduceOp } from '../../schedule/reduce-plan.ts';
import {
  castForOut,
  checkFits,
  declared,
  listOfOut,
  type OutOptions,
  typeOfItem,
  typeOfOperand,
} from '../elementwise/operand.ts';
import type { OperationRecorder } from '../elementwise/operate.ts';
import { type AnyOptions, builtInReduceOp, type ReductionName, type ReductionRecorder } from '../reduce/table.ts';
import {
  type Content,
  checkVectors,
  type IndexUse,
  recordingOf,
  StandIn,
  type SymbolicShape,
  shapeIn,
} from './stand-in.ts';
import { leavesOf, mapLeaves } from './structure.ts';

/** The operands of a call are numbered by slots: first its arguments, and then what the function closes over. */
export class Recording implements OperationRecorder, ReductionRecorder {
  /** The arrays and the host items that the function closes over. */
  readonly captured: unknown[] = [];
  /** What it returned, with stand-ins for arrays, and those in order. */
  readonly result: unknown;
  readonly leaves: readonly StandIn[];
  /** When each array was first written, and last read, counted in operations. */
  readonly firstWrites = new Map<StandIn, number>();
  readonly lastReads = new Map<number, number>();
  /** What the operations ask of shapes, to be checked for the operands of each call. */
  readonly checks: ((operands: readonly unknown[]) => void)[] = [];

  /** Only while it is traced, since it must not keep arguments alive. */
  #operands: unknown[];
  readonly #standIns = new Map<unknown, StandIn>();
  readonly #shapes: readonly (Shape | undefined)[];
  readonly #itemTypes: readonly unknown[];
  #dependsOnShapes = false;
  #dependsOnWholeness = false;
  #time = 0;

  constructor(fn: (...args: unknown[]) => unknown, args: readonly unknown[]) {
    this.#operands = [...args];
    this.#shapes = args.map((arg) => (isNDArray(arg) ? arg.shape : undefined));
    this.#itemTypes = args.map(typeOfItem);
    fusing.recording = this;
    try {
      const result = fn(...args.map((arg, slot) => (isStatic(arg) ? arg : this.#enter('cu.fuse', arg, slot))));
      this.result = result === undefined ? result : mapLeaves(result, (leaf) => this.#returned(leaf));
      this.leaves = result === undefined ? [] : (leavesOf(this.result) as StandIn[]);
    } finally {
      fusing.recording = undefined;
      this.#operands = [];
    }
  }

  /** Whether it holds for arguments that differ from its own only in shapes, and in which numbers are whole. */
  holdsFor(args: readonly unknown[]): boolean {
    return args.every((arg, slot) =>
      isNDArray(arg)
        ? !this.#dependsOnShapes || sameShape(arg.shape, this.#shapes[slot] as Shape)
        : !this.#dependsOnWholeness || typeOfItem(arg) === this.#itemTypes[slot],
    );
  }

  /** Whether an array that it closes over has been disposed, so that the function would now find another. */
  get isStale(): boolean {
    return this.captured.some((value) => isNDArray(value) && value.disposed);
  }

  /** Records an elementwise operation. */
  apply(operation: Operation, operands: readonly unknown[], options?: OutOptions<unknown>): NDArray | NDArray[] {
    const call = operation.name;
    const read = this.#read(call, operands, options);
    const terms = operation.build(...read.terms);
    this.#noteWholeness(operation, read.terms);
    const outs = options?.out === undefined ? [] : listOfOut(call, options.out, terms.length);
    const targets = outs.map((out) => (out === undefined ? out : this.#target(call, out)));
    const extent = targets.reduce((all, target) => (target ? extentOf(target) : all), read.extent);
    const indexUses = operation.usesIndex ? new Set([...read.indexUses, { call, extent }]) : read.indexUses;

    const results = terms.map((term, index) => {
      const target = targets[index];
      if (!target) return new StandIn(this, term.type, { terms: [term], extent, indexUses });
      const to = extentOf(target);
      this.#check((given) => checkFits(operation, shapeIn(call, read.extent, given), shapeIn(call, to, given)));
      return this.#write(target, { terms: [castForOut(call, term, target.type as DType)], extent: to, indexUses });
    });
    return (results.length === 1 ? results[0] : results) as unknown as NDArray;
  }

  /** Records a built-in reduction. */
  reduce(name: ReductionName, operands: readonly unknown[], options?: AnyOptions & OutOptions<unknown>): NDArray {
    const call = `array.${name}`;
    const standIns = operands.map((operand) => this.#standInFor(call, operand));
    if (standIns.some(isItem)) throw invalid(call, 'arrays', operands.at(-1));
    if (name === 'dot') {
      const extents = standIns.map(extentOf);
      this.#check((given) => checkVectors(extents.map((extent) => shapeIn(call, extent, given))));
    }
    const types = standIns.map(({ type }) => type as DType);
    return this.reduceWith(builtInReduceOp(name, types, options), standIns, [options?.out], options)[0] as NDArray;
  }

  /** Records any reduction, and returns its results. */
  reduceWith(
    reduceOp: ReduceOp,
    operands: readonly unknown[],
    outs: readonly unknown[],
    options?: StreamOptions,
  ): NDArray[] {
    const { call, reducer } = reduceOp;
    const read = this.#read(call, operands, options);
    const terms = read.terms.map((term, index) => declared(call, term, index, reducer.inputs[index] as DType));
    // A number that is declared an integer must be whole at every call.
    if (read.terms.some(({ kind }) => kind === 'item')) this.#dependsOnWholeness = true;
    const results = reducer.outputs.map((type, field) => {
      const content = { ...read, terms, reduceOp, field };
      if (outs[field] === undefined) return new StandIn(this, type, content);
      const target = this.#target(call, outs[field]);
      if (target.slot !== undefined) return this.#write(target, content);
      throw cannotFuse(`${call} into a temporary`, 'Leave out "out", and return the result.');
    });
    return results as unknown as NDArray[];
  }

  /** The dtype of a stand-in. */
  dtypeOf(standIn: StandIn): DType {
    if (isItem(standIn)) this.#dependsOnWholeness = true;
    return promote(standIn.type);
  }

  /** The shape of a stand-in. A function that has asked is traced again for other shapes. */
  shapeOf(standIn: StandIn): Shape {
    if (standIn.content.reduceOp && standIn.slot === undefined) throw usedAfterReduction('shape');
    this.#dependsOnShapes = true;
    return shapeIn('shape', extentOf(standIn), this.#operands);
  }

  #enter(call: string, value: unknown, slot: number): StandIn {
    const indexUses = new Set<IndexUse>();
    if (isNDArray(value)) {
      checkUsable(call, value);
      const terms: Term[] = [{ kind: 'array', type: value.dtype, slot }];
      return new StandIn(this, value.dtype, { terms, extent: 1n << BigInt(slot), indexUses }, slot);
    }
    const type = typeOfOperand(call, value);
    return new StandIn(this, type, { terms: [{ kind: 'item', type, slot }], extent: 0n, indexUses });
  }

  #standInFor(call: string, value: unknown): StandIn {
    if (value instanceof StandIn) {
      recordingOf(call, value);
      return value;
    }
    // A Map takes -0 for 0, and the fields of a complex number can change.
    const isPair = typeOfItem(value) === 'complex';
    const key = isPair ? {} : Object.is(value, -0) ? negativeZero : value;
    let standIn = this.#standIns.get(key);
    if (!standIn) {
      standIn = this.#enter(call, value, this.#operands.length);
      this.#standIns.set(key, standIn);
      this.#operands.push(value);
      this.captured.push(isPair ? { ...(value as object) } : value);
    }
    return standIn;
  }

  /** Starts an operation, and returns its operands side by side. */
  #read(call: string, operands: readonly unknown[], options: StreamOptions | undefined): Content {
    if (options?.stream !== undefined)
      throw cannotFuse(`${call} on a stream of its own`, 'Give the stream to the fused call.');
    this.#time++;
    const contents = operands.map((operand) => {
      const { slot, content } = this.#standInFor(call, operand);
      if (content.reduceOp) throw usedAfterReduction(call);
      if (slot !== undefined) this.lastReads.set(slot, this.#time);
      return content;
    });
    const extent = contents.reduce((all, content) => all | content.extent, 0n);
    if (contents.every((content) => content.extent !== extent)) this.#check((given) => shapeIn(call, extent, given));
    const indexUses = new Set(contents.flatMap((content) => [...content.indexUses]));
    return { terms: contents.flatMap(({ terms }) => terms), extent, indexUses };
  }

  #target(call: string, out: unknown): StandIn {
    const target = this.#standInFor(call, out);
    if (isItem(target)) throw invalid(call, 'an NDArray to write to', out);
    if (target.content.reduceOp) throw usedAfterReduction(call);
    return target;
  }

  #write(target: StandIn, content: Content): StandIn {
    target.content = content;
    if (target.slot !== undefined && !this.firstWrites.has(target)) this.firstWrites.set(target, this.#time);
    return target;
  }

  #check(check: (operands: readonly unknown[]) => void): void {
    check(this.#operands);
    this.checks.push(check);
  }

  #returned(leaf: unknown): StandIn {
    if (leaf instanceof Promise) {
      leaf.catch(() => {});
      throw cannotFuse('an async function', 'Await before the call, or after it.');
    }
    const standIn = leaf instanceof StandIn || isNDArray(leaf) ? this.#standInFor('cu.fuse', leaf) : undefined;
    if (standIn && !isItem(standIn)) return standIn;
    throw invalid('cu.fuse', 'a function that returns an array, or a list or a plain object of them', leaf);
  }

  /** Notes whether the code depends on a number being whole. Beside floats it does not, and one trace serves 2 and 2.5. */
  #noteWholeness(operation: Operation, args: readonly Argument[]): void {
    const isNumber = (arg: Argument): boolean =>
      arg.kind === 'item' && arg.slot < this.#itemTypes.length && (arg.type === 'int' || arg.type === 'float');
    if (this.#dependsOnWholeness || !args.some(isNumber)) return;
    const keyWith = (type: 'int' | 'float'): string | undefined => {
      const leaves = args.map((arg, slot): Argument => {
        if (arg.kind !== 'item') return { kind: 'array', type: arg.type, slot };
        return isNumber(arg) ? { ...arg, type } : arg;
      });
      try {
        return new Expression(operation.build(...leaves)).formula.key;
      } catch {
        return type;
      }
    };
    this.#dependsOnWholeness = keyWith('int') !== keyWith('float');
  }
}

const negativeZero = Symbol('-0');

/** Whether an argument is passed to the function as it is, so that JavaScript can branch on it. */
export function isStatic(arg: unknown): boolean {
  return arg === undefined || arg === null || typeof arg === 'boolean' || typeof arg === 'string';
}

function isItem({ content }: StandIn): boolean {
  return content.terms[0]?.kind === 'item';
}

function extentOf({ slot, content }: StandIn): SymbolicShape {
  return slot === undefined ? content.extent : 1n << BigInt(slot);
}

function usedAfterReduction(call: string): Error {
  return cannotFuse(
    `${call} of the result of a reduction`,
    'A reduction can only close a fused function. Return it or give it { out }, and pass that to another.',
  );
}
