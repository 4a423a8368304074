// Reduces a tile along an axis: within each thread, then across a warp, and for columns across the warps.

import { invalid } from '@cu/base';
import { when } from '../../language/control.ts';
import { type AnyValue, valueFrom } from '../../language/value.ts';
import { constant } from '../../language/variable.ts';
import { acrossLanes } from '../../language/warp.ts';
import { fillScratch } from '../memory/scratch.ts';
import type { Elements } from '../memory/shared-tile.ts';
import { distributionOf } from '../plan/distribution.ts';
import type { TileProgram } from '../plan/program.ts';
import { type Contents, checkElement, elementsOf, inRegisters, onConsumers } from './contents.ts';

type Combine = (a: AnyValue, b: AnyValue) => AnyValue;

/** So many chains within a thread, which need not wait for each other. */
const chainCount = 4;

function fold(values: readonly AnyValue[], combine: Combine): AnyValue {
  const chains = values.slice(0, chainCount);
  for (let index = chainCount; index < values.length; index++)
    chains[index % chainCount] = combine(chains[index % chainCount] as AnyValue, values[index] as AnyValue);
  return chains.reduce((a, b) => combine(a, b));
}

const columnsOf = (elements: Elements): AnyValue[][] =>
  (elements[0] as AnyValue[]).map((_, j) => elements.map((row) => row[j] as AnyValue));

function reduceColumns(program: TileProgram, tile: Contents, elements: Elements, combine: Combine): AnyValue[] {
  const ofWarp = columnsOf(elements).map((column) => acrossLanes(fold(column, combine), [4, 8, 16], combine));
  const warpRows = program.plan?.warpRows ?? 1;
  if (warpRows === 1) return ofWarp;
  const distribution = distributionOf(program);
  const length = tile.shape[1];
  const columns = distribution.columns(length);
  const isWriter = distribution.quad.eq(0).and(distribution.isOwner([warpRows, length]));
  const shared = fillScratch(program, tile.type, [16, length], length > 1, (scratch) =>
    when(isWriter, () => scratch.write({ first: distribution.warpRow, steps: [0] }, columns, [ofWarp])),
  );
  const all = { first: constant('uint32', 0), steps: Array.from({ length: warpRows }, (_, row) => row) };
  return columnsOf(shared.read(all, columns)).map((column) => fold(column, combine));
}

/** The result keeps the axis, with the length 1. */
export function reduceTile(
  call: string,
  tile: Contents,
  axis: unknown,
  fn: (a: AnyValue, b: AnyValue) => unknown,
): Contents {
  if (axis !== 0 && axis !== 1)
    throw invalid(call, 'the axis 0, for a result for each column, or 1, for each row', axis);
  return onConsumers(call, [tile], (program) => {
    const [rows, columns] = tile.shape;
    const elements = elementsOf(program, tile);
    const combine: Combine = (a, b) =>
      valueFrom(
        call,
        tile.type,
        program.onElements(call, true, () => checkElement(call, fn(a, b))),
      );
    if (tile.shape[axis] === 1)
      return inRegisters(
        program,
        tile.shape,
        elements.map((row) => row.map((each) => each.to(tile.type))),
      );
    if (axis === 0) return inRegisters(program, [1, columns], [reduceColumns(program, tile, elements, combine)]);
    program.survey.needsWholeRows = true;
    return inRegisters(
      program,
      [rows, 1],
      elements.map((row) => [acrossLanes(fold(row, combine), [1, 2], combine)]),
    );
  });
}
