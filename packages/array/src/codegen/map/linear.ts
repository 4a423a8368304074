// The two kernels that take the positions of a loop nest in order: by aligned vectors, or by single elements.

import { blockIdx, range, type TracedKernel, threadIdx, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { sizeOf } from '../../core/layout.ts';
import { Addressing } from '../addressing.ts';
import type { Element, VectorAccess } from '../element.ts';
import type { Formula } from '../formula.ts';
import { type MapLaunch, type MapLoopNest, type MapOperand, mapKernel, stepping } from './kernel.ts';

const block = 256;

/** Up to this size the launch is all the time there is, so the shortest kernel, which compiles soonest, is the best. */
const smallSize = 4096;

/** The launch that gives each thread up to 16 bytes of every output, if the outputs allow that. */
export function vectorLaunch(formula: Formula, { shape, operands }: MapLoopNest): MapLaunch | undefined {
  const size = sizeOf(shape);
  const moving = operands.filter(({ strides }) => strides.at(-1) !== 0);
  const width = 16 / Math.max(...moving.map(({ bytes }) => bytes));
  if (size <= smallSize || (shape.length > 1 && (shape.at(-1) as number) % width !== 0)) return undefined;
  // With one axis, the first thread can take fewer elements, so that the others' are aligned.
  const { misalignment, bytes } = operands[0] as MapOperand;
  const head = shape.length === 1 ? (misalignment / bytes) % width : 0;
  const accesses = operands.map((operand) => accessOf(operand, width, head));
  if (accesses.slice(0, formula.outputs.length).some((access) => access !== 'vector')) return undefined;
  const addressing = addressingOf({ shape, operands });
  return {
    key: `map vector ${width} ${addressing.key} ${accesses} ${formula.key}`,
    trace: () => vectorKernel(formula, addressing, width, accesses, shape.length === 1),
    size: { grid: Math.ceil((size + head) / (block * width)), block },
    args: [size, head, ...addressing.args],
  };
}

/** The launch that serves any loop nest. A thread's positions are a block apart, so that a warp's are neighbours. */
export function elementLaunch(formula: Formula, nest: MapLoopNest): MapLaunch {
  const size = sizeOf(nest.shape);
  const bytes = Math.max(...nest.operands.map(({ bytes }) => bytes));
  const depth = size <= smallSize ? 1 : Math.min(8, 16 / bytes);
  const addressing = addressingOf(nest);
  return {
    key: `map element ${depth} ${addressing.key} ${formula.key}`,
    trace: () => elementKernel(formula, addressing, depth),
    size: { grid: Math.ceil(size / (block * depth)), block },
    args: [size, ...addressing.args],
  };
}

function addressingOf({ shape, operands }: MapLoopNest): Addressing {
  const stridesOfEach = operands.map(({ strides }) => strides);
  return new Addressing(shape, stridesOfEach);
}

function accessOf({ strides, bytes, misalignment }: MapOperand, width: number, head: number): VectorAccess {
  if (strides.at(-1) === 0) return 'broadcast';
  const isAligned =
    (misalignment / bytes - head) % width === 0 && strides.slice(0, -1).every((stride) => stride % width === 0);
  return strides.at(-1) === 1 && isAligned ? 'vector' : 'scalar';
}

function vectorKernel(
  formula: Formula,
  addressing: Addressing,
  width: number,
  accesses: readonly VectorAccess[],
  hasEdges: boolean,
): TracedKernel {
  const type = addressing.offsetType;
  return mapKernel('map_vectors', formula, block, [type, type, ...addressing.params], (operands, params) => {
    const [size, head, ...layout] = params as [AnyValue, AnyValue];
    const thread: AnyValue = blockIdx.x.to(type).mulAdd(block, threadIdx.x.to(type));
    const start = thread.mul(width).sub(head);
    const end = start.add(width);
    const whole = (): void => {
      const first = addressing.offsets(layout, start);
      const steps = addressing.strides(layout).map((strides) => strides.at(-1) as AnyValue);
      const read = (input: number): Element[] | undefined => {
        const access = accesses[formula.outputs.length + input];
        if (access === 'vector') return operands.loadVector(input, first, width);
        return access === 'broadcast' ? new Array(width).fill(operands.load(input, first)) : undefined;
      };
      operands.visit(stepping(first, steps, width), read, true);
    };
    const edge = (): void =>
      range(start.max(0), end.min(size), (index) => operands.visit([addressing.offsets(layout, index)]));
    when(start.ge(0).and(end.le(size)), whole, hasEdges ? edge : undefined);
  });
}

function elementKernel(formula: Formula, addressing: Addressing, depth: number): TracedKernel {
  const type = addressing.indexType;
  return mapKernel('map_elements', formula, block, [type, ...addressing.params], (operands, params) => {
    const [size, ...layout] = params as [AnyValue];
    const first: AnyValue = blockIdx.x.to(type).mulAdd(block * depth, threadIdx.x.to(type));
    const indices = Array.from({ length: depth }, (_, i) => (i === 0 ? first : first.add(i * block)));
    const whole = (): void => operands.visit(indices.map((index) => addressing.offsets(layout, index)));
    const edge = (): void => range(first, size, block, (index) => operands.visit([addressing.offsets(layout, index)]));
    when((indices.at(-1) as AnyValue).lt(size), whole, depth > 1 ? edge : undefined);
  });
}
