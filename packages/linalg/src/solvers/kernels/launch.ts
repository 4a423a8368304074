// Runs a routine on each matrix of a batch: in a thread's registers if it fits there, and otherwise by a block, in shared
// memory if it fits there.

import {
  chooseStream,
  constantElement,
  type Element,
  loadElements,
  offsetElements,
  overwritingProgram,
  partType,
  storeElements,
  vectorLength,
} from '@cu/array/internal';
import { type DType, dtypes } from '@cu/base';
import { blockIdx, type ParamType, type Pointer, shared, threadIdx, when } from '@cu/kernel';
import { type AnyValue, libraryKernel, warpSize } from '@cu/kernel/internal';
import { sidesOf } from '../../matrices.ts';
import type { Stack } from '../engine/engine.ts';
import { sizesFor } from './sizes.ts';
import { blockTeam, memoryMatrix } from './teams/block.ts';
import type { Index, Matrix, Routine, Team } from './teams/team.ts';
import { registerMatrix, threadTeam } from './teams/thread.ts';

/** One of a routine's matrices. If they do not all fit shared memory, the routine works in their targets, so each needs one. */
export interface Operand {
  /** What it starts as. Without one, the routine sets every element. */
  readonly source?: Stack;
  /** Where it ends. This may be the source. */
  readonly target?: Stack;
  /** Whether its columns are independent, so that each team can take a few, with its own copy of the other operands. */
  readonly isSplit?: boolean;
}

/** `vectors` is a matrix in one aligned run of memory. The others say which way neighbouring threads should go. */
type Access = 'vectors' | 'rows' | 'columns';

/** What a kernel knows of an operand. */
interface Slot {
  readonly dtype: DType;
  readonly isSplit: boolean;
  readonly source: Access | undefined;
  readonly target: Access | undefined;
  /** Only for registers. */
  readonly sides: readonly [number, number] | undefined;
}

/** All that a kernel depends on, besides its routine. */
interface Variant {
  readonly place: 'registers' | 'shared' | 'global';
  readonly threads: number;
  readonly splitColumns: number;
  readonly slots: readonly Slot[];
}

/** A stack in a kernel, at one team's matrix. */
interface Port {
  readonly pointer: Pointer;
  readonly matrix: Matrix;
}

/** How many of a thread's 255 registers its matrices may take. */
const maxRegisters = 168;
const manyTeams = 2048;

const arrayOf = ({ source, target }: Operand): Stack => (source ?? target) as Stack;

function sidesIn(operand: Operand, splitColumns: number): [number, number] {
  const [rows, columns] = sidesOf(arrayOf(operand));
  return [rows, operand.isSplit ? Math.min(columns, splitColumns) : columns];
}

/** Rows have an odd pitch, so that a column is spread over the banks. */
function sharedBytesOf(operand: Operand, splitColumns: number): number {
  const [rows, columns] = sidesIn(operand, splitColumns);
  return 16 * Math.ceil((rows * (columns | 1) * dtypes[arrayOf(operand).dtype].bytes) / 16);
}

/** Where a routine would keep these operands. */
export function placeOf(operands: readonly Operand[]): Variant['place'] {
  const { registerSide, sharedBytes, panel } = sizesFor(arrayOf(operands[0] as Operand));
  let [registers, side, bytes] = [0, 0, 0];
  for (const operand of operands) {
    const [rows, columns] = sidesIn(operand, 1);
    registers += (rows * columns * dtypes[arrayOf(operand).dtype].bytes) / 4;
    side = Math.max(side, rows, columns);
    bytes += sharedBytesOf(operand, panel);
  }
  if (registers <= maxRegisters && side <= registerSide) return 'registers';
  return bytes > sharedBytes && operands.every(({ target }) => target) ? 'global' : 'shared';
}

function accessOf(x: Stack, sides: readonly [number, number] | undefined): Access {
  const [rows, columns] = sidesOf(x);
  const [batchStride, rowStride, columnStride] = x.strides as [number, number, number];
  if (!sides) return Math.abs(rowStride) < Math.abs(columnStride) ? 'columns' : 'rows';
  const length = vectorLength(x.dtype);
  const isPacked = sides[1] === columns && rowStride === columns && (columns === 1 || columnStride === 1);
  const isAligned = x.misalignment === 0 && batchStride % length === 0 && (rows * columns) % length === 0;
  return isPacked && isAligned ? 'vectors' : 'rows';
}

/** The parameters of a stack in a kernel: its address and its three strides. */
export function stackParams(dtype: DType, isWritten: boolean): ParamType[] {
  return [`${isWritten ? '' : 'const '}${partType(dtype)}*`, 'int64', 'int64', 'int64'];
}

/** The arguments for `stackParams`. */
export function stackArgs(x: Stack): unknown[] {
  return [x, ...x.strides];
}

/** In a kernel: takes a stack's parameters from the front of `params`, and finds one matrix in it, from a column on. */
export function openStack(
  params: unknown[],
  dtype: DType,
  sides: readonly [Index, Index],
  item: AnyValue,
  firstColumn?: AnyValue,
): Port {
  const [base, batchStride, ...strides] = params.splice(0, 4) as [Pointer, AnyValue, AnyValue, AnyValue];
  const pointer = offsetElements(base, dtype, item.mulAdd(batchStride, firstColumn?.mul(strides[1]) ?? 0));
  return { pointer, matrix: memoryMatrix(pointer, dtype, sides, strides) };
}

/** Enqueues a routine for each matrix of its operands. */
export function runRoutine(routine: Routine, operands: readonly Operand[]): void {
  const first = arrayOf(operands[0] as Operand);
  const place = placeOf(operands);
  const isAlone = place === 'registers';
  const splitColumns = isAlone ? 1 : sizesFor(first).panel;
  const args: unknown[] = [];
  let [parts, cells, sharedBytes] = [1, 0, 0];
  const slots = operands.map((operand): Slot => {
    const { source, target, isSplit = false } = operand;
    const [rows, columns] = sidesOf(arrayOf(operand));
    const own = sidesIn(operand, splitColumns);
    const sides = isAlone ? own : undefined;
    args.push(rows, columns, sharedBytes, ...(source ? stackArgs(source) : []), ...(target ? stackArgs(target) : []));
    if (isSplit) parts = Math.ceil(columns / splitColumns);
    if (place === 'shared') sharedBytes += sharedBytesOf(operand, splitColumns);
    cells = Math.max(cells, own[0] * own[1]);
    const { dtype } = arrayOf(operand);
    return {
      dtype,
      isSplit,
      sides,
      source: source && accessOf(source, sides),
      target: target && accessOf(target, sides),
    };
  });
  const teams = (first.shape[0] as number) * parts;
  // A warp waits least for its own threads, which counts once there are matrices enough to fill the device.
  const warpCells = teams >= manyTeams ? 1024 : 256;
  const threads = isAlone ? 64 : cells <= warpCells ? warpSize : cells <= 2048 ? 128 : 512;
  const variant: Variant = { place, threads, splitColumns, slots };
  const size = { grid: isAlone ? Math.ceil(teams / threads) : teams, block: threads, sharedBytes };
  const kernel = overwritingProgram(`${routine.name} ${JSON.stringify(variant)}`, () => kernelOf(routine, variant));
  kernel.launch(chooseStream(routine.name, [first]), size, teams, parts, ...args);
}

function kernelOf(routine: Routine, variant: Variant) {
  const { place, threads, slots } = variant;
  const types = slots.flatMap(({ dtype, source, target }): ParamType[] => [
    'int32',
    'int32',
    'int32',
    ...(source ? stackParams(dtype, false) : []),
    ...(target ? stackParams(dtype, true) : []),
  ]);
  const body = (...all: unknown[]): void => {
    const [teams, parts, ...params] = all as [AnyValue, AnyValue, ...unknown[]];
    const block = blockIdx.x.to('int64');
    const index = place === 'registers' ? block.mulAdd(threads, threadIdx.x.to('int64')) : block;
    when(index.lt(teams), () => traceTeam(routine, variant, params, index, parts));
  };
  return libraryKernel(`${routine.name}_${place}`, ['int64', 'int64', ...types], body, { block: threads });
}

function traceTeam(routine: Routine, variant: Variant, params: unknown[], index: AnyValue, parts: AnyValue): void {
  const { place, threads, splitColumns, slots } = variant;
  const team = place === 'registers' ? threadTeam : blockTeam(threads);
  const hasParts = slots.some(({ isSplit }) => isSplit);
  const item = hasParts ? index.div(parts) : index;
  const firstColumn = index.sub(item.mul(parts)).mul(splitColumns);
  const memory = place === 'shared' ? shared('float64') : undefined;

  const opened = slots.map((slot) => {
    const { dtype, isSplit } = slot;
    const [rows, allColumns, sharedOffset] = params.splice(0, 3) as [AnyValue, AnyValue, AnyValue];
    const columns = isSplit ? allColumns.sub(firstColumn.to('int32')).min(splitColumns) : allColumns;
    const sides = slot.sides ?? ([rows, columns] as const);
    const open = (): Port => openStack(params, dtype, sides, item, isSplit ? firstColumn : undefined);
    const [source, target] = [slot.source && open(), slot.target && open()];
    if (slot.sides) return { slot, target, matrix: loadRegisters(slot, slot.sides, source) };
    const pointer = memory?.offset(sharedOffset.shr(3)).cast(partType(dtype));
    const matrix = pointer ? memoryMatrix(pointer, dtype, sides, [columns.or(1), 1]) : (target as Port).matrix;
    if (source) copy(team, source.matrix, matrix, slot.source);
    return { slot, target, matrix };
  });

  routine.trace(team, ...opened.map(({ matrix }) => matrix));

  for (const { slot, target, matrix } of opened) {
    if (!target || place === 'global') continue;
    const store = (): void => {
      if (slot.target === 'vectors') storeElements(target.pointer, slot.dtype, 0, elementsOf(matrix));
      else copy(team, matrix, target.matrix, slot.target);
    };
    // The teams of one matrix all have the same values for an operand that is not split.
    if (hasParts && !slot.isSplit) when(firstColumn.eq(0), store);
    else store();
  }
}

function elementsOf(matrix: Matrix): Element[] {
  const elements: Element[] = [];
  threadTeam.cells([0, matrix.rows], [0, matrix.columns], (i, j) => elements.push(matrix.at(i, j)));
  return elements;
}

function loadRegisters(
  { dtype, source: access }: Slot,
  [rows, columns]: readonly [number, number],
  source?: Port,
): Matrix {
  const count = rows * columns;
  if (!source) return registerMatrix(dtype, rows, columns, Array(count).fill(constantElement(dtype, 0)));
  const elements = access === 'vectors' ? loadElements(source.pointer, dtype, 0, count) : elementsOf(source.matrix);
  return registerMatrix(dtype, rows, columns, elements);
}

function copy(team: Team, from: Matrix, to: Matrix, access: Access | undefined): void {
  const move = (i: Index, j: Index): void => to.set(i, j, from.at(i, j));
  if (access === 'columns') team.cells([0, from.columns], [0, from.rows], (j, i) => move(i, j));
  else team.cells([0, from.rows], [0, from.columns], move);
}
