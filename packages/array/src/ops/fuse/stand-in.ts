// What a fused function is given in place of arrays and numbers. It is traced once for all shapes, so those are symbolic.

import { inspect } from 'node:util';
import { cudaError, type DType } from '@cu/base';
import type { Argument, Term } from '../../codegen/expression.ts';
import { cannotFuse, escaped, fusing, standInKey } from '../../core/fusing.ts';
import { broadcastShapes, type Shape, sameShape, showShape, sizeOf } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import type { ReduceOp } from '../../schedule/reduce-plan.ts';
import { elementwiseMethods } from '../elementwise/methods.ts';
import { type AnyOptions, reductionNames } from '../reduce/table.ts';
import type { Recording } from './recording.ts';

/** What an array holds: a term at each position, or the result of reducing some. */
export interface Content {
  readonly terms: readonly Argument[];
  /** The shape that the terms are evaluated over. */
  readonly extent: SymbolicShape;
  readonly indexUses: ReadonlySet<IndexUse>;
  readonly reduceOp?: ReduceOp;
  /** Which of the reduction's results it is. */
  readonly field?: number;
}

/** The content of anything but a number. */
export type ArrayContent = Content & { readonly terms: readonly Term[] };

/** It has the elementwise methods and the reductions of an array, which are recorded, and refuses the others. */
export class StandIn {
  readonly [standInKey] = true;
  readonly recording: Recording;
  /** The array that it stands for, unless it is a result. */
  readonly slot: number | undefined;
  readonly type: Argument['type'];
  /** It changes when the array is written. */
  content: Content;

  constructor(recording: Recording, type: Argument['type'], content: Content, slot?: number) {
    this.recording = recording;
    this.type = type;
    this.content = content;
    this.slot = slot;
  }

  get dtype(): DType {
    return recordingOf('dtype', this).dtypeOf(this);
  }

  get shape(): Shape {
    return recordingOf('shape', this).shapeOf(this);
  }

  get ndim(): number {
    return this.shape.length;
  }

  get size(): number {
    return sizeOf(this.shape);
  }

  /** A temporary has no memory, so `using` has nothing to do. */
  dispose(): void {
    if (this.slot !== undefined) throw cannotFuse('the disposal of an argument', 'Dispose of it after the call.');
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  [Symbol.toPrimitive](): never {
    throw cannotFuse(
      "JavaScript's operators",
      'Arrays, and numbers that are arguments, have no values as it is traced. Write x.mul(a).neg() for x.mul(-a), or compute the number outside.',
    );
  }

  [inspect.custom](): string {
    return `a stand-in of cu.fuse <${this.type}>`;
  }
}

/** The recording of a stand-in, which must be the one in progress. */
export function recordingOf(call: string, { recording }: StandIn): Recording {
  if (recording !== fusing.recording) throw escaped(call);
  return recording;
}

function define(name: PropertyKey, descriptor: PropertyDescriptor): void {
  Object.defineProperty(StandIn.prototype, name, descriptor);
}

for (const [name, value] of Object.entries(elementwiseMethods)) define(name, { value });

for (const name of reductionNames) {
  define(name, {
    value(this: StandIn, ...args: unknown[]) {
      const operands = name === 'dot' ? [this, args.shift()] : [this];
      return recordingOf(`array.${name}`, this).reduce(name, operands, args[0] as AnyOptions);
    },
  });
}

/** Makes stand-ins refuse each member of the finished `NDArray` prototype that they do not have. */
export function refuseUnfusable(prototype: object): void {
  for (let from = prototype; from !== Object.prototype; from = Object.getPrototypeOf(from)) {
    for (const name of Object.getOwnPropertyNames(from)) {
      if (name in StandIn.prototype) continue;
      define(name, {
        get(this: StandIn) {
          recordingOf(`array.${name}`, this);
          throw cannotFuse(`array.${name}, which is neither elementwise nor a reduction`);
        },
      });
    }
  }
}

/** A shape that is known only at a call: what the arrays in some slots broadcast to. Each slot is a bit. */
export type SymbolicShape = bigint;

/** An operation whose result depends on its own shape, since it counts positions. */
export interface IndexUse {
  readonly call: string;
  readonly extent: SymbolicShape;
}

/** The actual shape, given the operands of a call by slot. */
export function shapeIn(call: string, extent: SymbolicShape, operands: readonly unknown[]): Shape {
  const arrays = operands.filter((_, slot) => (extent >> BigInt(slot)) & 1n) as NDArray[];
  const shapes = arrays.map(({ shape }) => shape);
  return broadcastShapes(call, shapes);
}

/** Throws unless `dot` of arrays of these shapes is a plain sum of products. */
export function checkVectors(shapes: readonly Shape[]): void {
  const [a, b] = shapes as [Shape, Shape];
  if (a.length <= 1 && sameShape(a, b)) return;
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `array.dot can close a fused function only for vectors of one length, and was given ${shapes.map(showShape).join(' and ')}.`,
    'For a sum of products along any axes, write a.mul(b).sum({ axis }).',
  );
}
