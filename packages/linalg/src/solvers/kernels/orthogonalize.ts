// Runs Jacobi's sweeps: in one kernel for a small matrix, and for a large one in a launch for each round among groups of rows.

import { empty, type NDArray, zeros } from '@cu/array';
import { chooseStream, program } from '@cu/array/internal';
import type { DType } from '@cu/base';
import { blockIdx, type ParamType, type Pointer, select, when } from '@cu/kernel';
import { type AnyValue, libraryKernel, warpSize } from '@cu/kernel/internal';
import { lengthsOf, type Stack } from '../engine/engine.ts';
import { openStack, placeOf, runRoutine, stackArgs, stackParams } from './launch.ts';
import { jacobiRoutine, maxSweeps, opponents, sweep } from './routines/jacobi.ts';
import { sizesFor } from './sizes.ts';
import { blockTeam } from './teams/block.ts';
import { type Index, traced } from './teams/team.ts';

/**
 * Rotates the rows of the first stack's square matrices until they are orthogonal, and those of the others alike. `converged`
 * has the shape `[batch, 1]`.
 */
export function orthogonalize(stacks: readonly Stack[]): { rotated: Stack[]; converged: NDArray } {
  const first = stacks[0] as Stack;
  const [[batch, order], { jacobiOrder, jacobiGroup }] = [lengthsOf(first), sizesFor(first)];
  const rotated = stacks.map(({ shape, dtype }) => empty(shape, dtype));
  const converged = empty([batch, 1, 1], 'int32');
  const operands = [{ target: converged }, ...stacks.map((source, at) => ({ source, target: rotated[at] as Stack }))];
  if (order <= jacobiOrder && placeOf(operands) !== 'global') {
    runRoutine(jacobiRoutine, operands);
    return { rotated, converged: converged.squeeze(2) };
  }

  for (const [at, target] of rotated.entries()) target.assign(stacks[at] as Stack);
  // The host cannot know how many sweeps it takes, so all are enqueued. Those after a sweep that moved nothing return at once.
  const moved = zeros([batch, maxSweeps], 'int32');
  const matches = Math.ceil(order / (2 * jacobiGroup));
  const key = `jacobi_round ${first.dtype} ${stacks.length} ${jacobiGroup}`;
  const kernel = program(key, () => roundKernel(first.dtype, stacks.length, jacobiGroup));
  const [stream, args] = [chooseStream('jacobi', [first]), rotated.flatMap(stackArgs)];
  const size = { grid: batch * matches, block: jacobiGroup * warpSize };
  for (let count = 0; count < maxSweeps; count++) {
    for (let round = 0; round < 2 * matches - 1; round++)
      kernel.launch(stream, size, moved, order, matches, count, round, ...args);
  }
  return { rotated, converged: moved.slice([], [-1]).rsub(1) };
}

function roundKernel(dtype: DType, stackCount: number, group: number) {
  const threads = group * warpSize;
  const stacks = Array.from({ length: stackCount }, () => stackParams(dtype, true)).flat();
  const types: ParamType[] = ['int32*', 'int32', 'int32', 'int32', 'int32', ...stacks];
  const body = (...all: unknown[]): void => {
    const [moved, order, matches, count, round, ...params] = all as [
      Pointer<'int32'>,
      AnyValue,
      AnyValue,
      AnyValue,
      AnyValue,
      ...unknown[],
    ];
    const index = blockIdx.x.to('int32');
    const item = index.div(matches).to('int64');
    const flags = moved.offset(item.mul(maxSweeps));
    const isNeeded = count.eq(0).or(flags.at(count.sub(1).max(0), { order: 'relaxed' }).ne(0));
    when(isNeeded, () => {
      const team = blockTeam(threads);
      const matrices = Array.from({ length: stackCount }, () => openStack(params, dtype, [order, order], item).matrix);
      const [one, other] = opponents(matches.mul(2), round, index.rem(matches)).map(traced) as [AnyValue, AnyValue];
      const rowOf = (player: Index): Index =>
        (select(traced(player).lt(group), one, other) as AnyValue).mulAdd(group, traced(player).rem(group));
      const hasMoved = sweep(team, matrices, 2 * group, rowOf);
      team.once(() => when(hasMoved, () => flags.set(count, 1, { order: 'relaxed' })));
    });
  };
  return libraryKernel('jacobi_round', types, body, { block: threads });
}
