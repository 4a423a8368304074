// The two kernels that take the positions of a walk in order: by aligned vectors, or by single elements.

import { blockIdx, range, type TracedKernel, threadIdx, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { Addressing } from '../addressing.ts';
import type { Element } from '../element.ts';
import type { Formula } from '../formula.ts';
import { sizeOf } from '../../core/layout.ts';
import { overwritingProgram } from '../../schedule/program.ts';
import { mapKernel, stepping } from './kernel.ts';
import type { Launch, Operand, Walk } from './loop-nest.ts';

const block = 256;

/** Up to this size the launch is all the time there is, so the shortest kernel, which compiles soonest, is the best. */
const smallSize = 4096;

/** How a thread gets its neighbours in an operand: at once, as one element that they all share, or one by one. */
type Access = 'vector' | 'shared' | 'single';

/** The launch that gives each thread up to 16 bytes of every output, if the outputs allow that. */
export function vectorLaunch(formula: Formula, { shape, operands }: Walk): Launch | undefined {
  const size = sizeOf(shape);
  const moving = operands.filter(({ strides }) => strides.at(-1) !== 0);
  const width = 16 / Math.max(...moving.map(({ bytes }) => bytes));
  if (size <= smallSize || (shape.length > 1 && (shape.at(-1) as number) % width !== 0)) return undefined;
  // With one axis, the first thread can take fewer elements, so that the others' are aligned.
  const { skew, bytes } = operands[0] as Operand;
  const head = shape.length === 1 ? (skew / bytes) % width : 0;
  const accesses = operands.map((operand) => accessOf(operand, width, head));
  if (accesses.slice(0, formula.outputs.length).some((access) => access !== 'vector')) return undefined;
  const addressing = addressingOf({ shape, operands });
  return {
    program: overwritingProgram(`map vector ${width} ${addressing.key} ${accesses} ${formula.key}`, () =>
      vectorKernel(formula, addressing, width, accesses, shape.length === 1),
    ),
    size: { grid: Math.ceil((size + head) / (block * width)), block },
    args: [size, head, ...addressing.args],
  };
}

/** The launch that serves any walk. A thread's positions are a block apart, so that a warp's are neighbours. */
export function elementLaunch(formula: Formula, walk: Walk): Launch {
  const size = sizeOf(walk.shape);
  const bytes = Math.max(...walk.operands.map(({ bytes }) => bytes));
  const depth = size <= smallSize ? 1 : Math.min(8, 16 / bytes);
  const addressing = addressingOf(walk);
  return {
    program: overwritingProgram(`map element ${depth} ${addressing.key} ${formula.key}`, () =>
      elementKernel(formula, addressing, depth),
    ),
    size: { grid: Math.ceil(size / (block * depth)), block },
    args: [size, ...addressing.args],
  };
}

function addressingOf({ shape, operands }: Walk): Addressing {
  return new Addressing(
    shape,
    operands.map(({ strides }) => strides),
  );
}

function accessOf({ strides, bytes, skew }: Operand, width: number, head: number): Access {
  if (strides.at(-1) === 0) return 'shared';
  const isAligned = (skew / bytes - head) % width === 0 && strides.slice(0, -1).every((stride) => stride % width === 0);
  return strides.at(-1) === 1 && isAligned ? 'vector' : 'single';
}

function vectorKernel(
  formula: Formula,
  addressing: Addressing,
  width: number,
  accesses: readonly Access[],
  hasEdges: boolean,
): TracedKernel {
  const type = addressing.offsetType;
  return mapKernel('map_vectors', formula, block, [type, type, ...addressing.params], (frame, params) => {
    const [size, head, ...layout] = params as [AnyValue, AnyValue];
    const thread: AnyValue = blockIdx.x.to(type).mulAdd(block, threadIdx.x.to(type));
    const start = thread.mul(width).sub(head);
    const end = start.add(width);
    const whole = (): void => {
      const first = addressing.offsets(layout, start);
      const steps = addressing.strides(layout).map((strides) => strides.at(-1) as AnyValue);
      const read = (input: number): Element[] | undefined => {
        const access = accesses[formula.outputs.length + input];
        if (access === 'vector') return frame.loadVector(input, first, width);
        return access === 'shared' ? new Array(width).fill(frame.load(input, first)) : undefined;
      };
      frame.visit(stepping(first, steps, width), read, true);
    };
    const edge = (): void =>
      range(start.max(0), end.min(size), (index) => frame.visit([addressing.offsets(layout, index)]));
    when(start.ge(0).and(end.le(size)), whole, hasEdges ? edge : undefined);
  });
}

function elementKernel(formula: Formula, addressing: Addressing, depth: number): TracedKernel {
  const type = addressing.indexType;
  return mapKernel('map_elements', formula, block, [type, ...addressing.params], (frame, params) => {
    const [size, ...layout] = params as [AnyValue];
    const first: AnyValue = blockIdx.x.to(type).mulAdd(block * depth, threadIdx.x.to(type));
    const indices = Array.from({ length: depth }, (_, i) => (i === 0 ? first : first.add(i * block)));
    const whole = (): void => frame.visit(indices.map((index) => addressing.offsets(layout, index)));
    const edge = (): void => range(first, size, block, (index) => frame.visit([addressing.offsets(layout, index)]));
    when((indices.at(-1) as AnyValue).lt(size), whole, depth > 1 ? edge : undefined);
  });
}
