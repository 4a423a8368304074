// A recording, for the shapes of one call: a kernel for each shape that it writes or reduces over.

import { type DType, dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { Expression, type Term } from '../../codegen/expression.ts';
import type { Formula } from '../../codegen/formula.ts';
import { checkWritable, outsOverlap } from '../../core/checks.ts';
import { cannotFuse } from '../../core/fusing.ts';
import { type Shape, sameShape, showShape, sizeOf } from '../../core/layout.ts';
import { allocate, type NDArray } from '../../core/ndarray.ts';
import { clobbers, overlaps } from '../../core/overlap.ts';
import { copyOf, launchFormula } from '../../schedule/map.ts';
import { reduceFormula } from '../../schedule/reduce.ts';
import type { ReduceOp } from '../../schedule/reduce-plan.ts';
import { castForOut, checkFits } from '../elementwise/operand.ts';
import type { Recording } from './recording.ts';
import { type ArrayContent, type StandIn, shapeIn } from './stand-in.ts';

const call = 'cu.fuse';

/** Something that is written to the array in a slot. */
interface Sink extends ArrayContent {
  readonly slot: number;
  readonly shape: Shape;
  /** When it would be first written if nothing were fused, or nothing if the array is new. */
  readonly time: number | undefined;
}

interface FusedKernel {
  readonly shape: Shape;
  readonly expression: Expression;
  readonly stores: readonly Sink[];
  readonly reduceOps: readonly ReduceOp[];
  /** For each of their results, where it goes, unless it is not wanted. */
  readonly reductions: readonly (Sink | undefined)[];
}

/** The operands of a call are its arguments, what the function closes over, and then the `out` of each result. */
export class Schedule {
  /** The slot of each result. */
  readonly resultSlots: readonly number[];
  readonly #passes: readonly FusedKernel[];
  /** The sinks whose arrays exist already, and so may overlap others. */
  readonly #updates: readonly Sink[];
  readonly #lastReads: ReadonlyMap<number, number>;

  constructor(recording: Recording, operands: readonly unknown[]) {
    for (const check of recording.checks) check(operands);
    const sinks = Array.from(recording.firstWrites, ([x, time]) => sinkOf(x, x.slot as number, time, operands));
    const lastReads = new Map(recording.lastReads);
    const firstOut = operands.length - recording.leaves.length;
    const slotsOfNew = new Map<StandIn, number>();
    this.resultSlots = recording.leaves.map((leaf, index) => {
      const slot = firstOut + index;
      if (operands[slot] !== undefined) {
        // As if it were assigned once the function has returned.
        if (leaf.slot !== undefined) lastReads.set(leaf.slot, Number.MAX_SAFE_INTEGER);
        sinks.push(sinkOf(leaf, slot, Number.POSITIVE_INFINITY, operands));
        return slot;
      }
      const known = leaf.slot ?? slotsOfNew.get(leaf);
      if (known !== undefined) return known;
      slotsOfNew.set(leaf, slot);
      sinks.push(sinkOf(leaf, slot, undefined, operands));
      return slot;
    });
    this.#passes = passesOf(sinks);
    this.#updates = sinks.filter(({ time }) => time !== undefined);
    this.#lastReads = lastReads;
  }

  /** Launches the kernels, and puts the new results among the operands. If it throws, none is left. */
  run(stream: StreamState, operands: unknown[]): void {
    const arrays = operands as NDArray[];
    const clobbered = this.#updates.length === 0 ? [] : this.#clobbered(arrays);
    const sources = clobbered.length === 0 ? arrays : [...arrays];
    const made: NDArray[] = [];
    try {
      for (const slot of clobbered) sources[slot] = copyOf(stream, arrays[slot] as NDArray);
      for (const pass of this.#passes) runPass(stream, pass, sources, arrays, made);
    } catch (error) {
      for (const x of made) x.dispose();
      throw error;
    } finally {
      for (const slot of clobbered) if (sources[slot] !== arrays[slot]) sources[slot]?.dispose();
    }
  }

  /** The slots that would be overwritten before they are read, and so are copied first. */
  #clobbered(arrays: readonly NDArray[]): number[] {
    this.#checkUpdates(arrays);
    const slots: number[] = [];
    const written: NDArray[] = [];
    for (const { expression, stores, reductions } of this.#passes) {
      const earlier = written.length;
      for (const { slot, time } of stores) if (time !== undefined) written.push(arrays[slot] as NDArray);
      for (const slot of expression.slots) {
        const input = arrays[slot] as NDArray;
        const isLost = written.some((output, index) => (index < earlier ? overlaps : clobbers)(output, input));
        if (isLost && !slots.includes(slot)) slots.push(slot);
      }
      for (const sink of reductions) if (sink?.time !== undefined) written.push(arrays[sink.slot] as NDArray);
    }
    return slots;
  }

  /** Every read sees memory as it was before the call, so a read that follows a write through an alias is refused. */
  #checkUpdates(arrays: readonly NDArray[]): void {
    for (const update of this.#updates) {
      const target = arrays[update.slot] as NDArray;
      checkWritable(call, target);
      for (const { slot } of this.#updates) {
        if (slot < update.slot && overlaps(target, arrays[slot] as NDArray)) throw outsOverlap(call);
      }
      for (const [slot, time] of this.#lastReads) {
        if (slot === update.slot || time <= (update.time as number) || !overlaps(target, arrays[slot] as NDArray))
          continue;
        throw cannotFuse(
          'a read of one array after a write to another that overlaps it',
          'Use one argument for both, read before the write, or pass a copy().',
        );
      }
    }
  }
}

function sinkOf({ content }: StandIn, slot: number, time: number | undefined, operands: readonly unknown[]): Sink {
  let { terms } = content as ArrayContent;
  let shape = shapeIn(call, content.extent, operands);
  const target = operands[slot] as NDArray | undefined;
  if (target && !content.reduceOp) {
    checkFits({ name: call }, shape, target.shape);
    [terms, shape] = [[castForOut(call, terms[0] as Term, target.dtype)], target.shape];
  }
  for (const indexUse of content.indexUses) {
    const own = shapeIn(call, indexUse.extent, operands);
    if (sizeOf(own) === sizeOf(shape)) continue;
    throw cannotFuse(
      `${indexUse.call}, which counts positions in ${showShape(own)}, with a broadcast to ${showShape(shape)}`,
    );
  }
  return { ...content, terms, slot, shape, time };
}

function passesOf(sinks: readonly Sink[]): FusedKernel[] {
  const groups: Sink[][] = [];
  for (const sink of sinks) {
    const group = groups.find(([first]) => sameShape((first as Sink).shape, sink.shape));
    if (group) group.push(sink);
    else groups.push([sink]);
  }
  // Those that overwrite nothing go first, and the largest update next, so that little has to be copied.
  const rank = (group: readonly Sink[]): number =>
    group.some(({ time }) => time !== undefined) ? sizeOf((group[0] as Sink).shape) : Number.MAX_SAFE_INTEGER;
  return groups.sort((a, b) => rank(b) - rank(a)).map(passOf);
}

function passOf(sinks: readonly Sink[]): FusedKernel {
  const stores = sinks.filter(({ reduceOp }) => !reduceOp);
  const terms = stores.flatMap(({ terms }) => terms);
  const [reduceOps, reductions]: [ReduceOp[], (Sink | undefined)[]] = [[], []];
  const left = new Set(sinks);
  for (const { reduceOp, terms: reduced } of left) {
    if (!reduceOp) continue;
    reduceOps.push(reduceOp);
    terms.push(...reduced);
    for (const field of reduceOp.reducer.outputs.keys()) {
      const sink = [...left].find((each) => each.reduceOp === reduceOp && each.field === field);
      reductions.push(sink);
      left.delete(sink as Sink);
    }
  }
  const expression = new Expression(terms);
  checkArgumentBytes(expression.formula);
  return { shape: (sinks[0] as Sink).shape, expression, stores, reduceOps, reductions };
}

/** Of the 4 KiB that a kernel's arguments may have, this leaves a quarter for sizes and strides. */
const maxArgumentBytes = 3072;

function checkArgumentBytes({ inputs, outputs, scalars }: Formula): void {
  const arrayCount = inputs.length + outputs.length;
  if (scalars.reduce((sum, dtype) => sum + dtypes[dtype].bytes, 16 * arrayCount) <= maxArgumentBytes) return;
  throw cannotFuse(
    `${arrayCount} arrays and ${scalars.length} numbers, which are too many arguments for one kernel`,
    'Split the function in two.',
  );
}

function runPass(
  stream: StreamState,
  pass: FusedKernel,
  sources: readonly NDArray[],
  arrays: NDArray[],
  made: NDArray[],
): void {
  const { shape, expression, stores, reduceOps, reductions } = pass;
  const { formula } = expression;
  const stored = stores.map(({ slot, time }, index) => {
    if (time !== undefined) return arrays[slot] as NDArray;
    arrays[slot] = allocate(stream, shape, formula.outputs[index] as DType);
    made.push(arrays[slot]);
    return arrays[slot];
  });
  const [inputs, scalars] = [expression.inputsFrom<NDArray>(sources), expression.scalarsFrom(sources)];
  if (reductions.length === 0) {
    launchFormula(call, stream, formula, stored, inputs, scalars);
    return;
  }
  const out = reductions.map((sink) => sink && arrays[sink.slot]);
  const results = reduceFormula(stream, formula, { shape, inputs, scalars, stored, reduceOps, out });
  for (const [index, result] of results.entries()) {
    const sink = reductions[index];
    if (!sink) result.dispose();
    else if (sink.time === undefined) {
      arrays[sink.slot] = result;
      made.push(result);
    }
  }
}
