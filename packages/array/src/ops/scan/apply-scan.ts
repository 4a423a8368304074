// What all scans do with their arrays and options.

import { convertElement } from '../../codegen/element.ts';
import type { DType } from '../../core/dtype.ts';
import { outsOverlap } from '../elementwise/operand.ts';
import { clobbers, overlaps } from '../../core/overlap.ts';
import { axisOf, broadcastShapes, sizeOf } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import type { Place } from '../../core/place.ts';
import { checkOut } from '../../schedule/reduce.ts';
import { Temporaries } from '../../schedule/temporaries.ts';
import { runScan } from '../../schedule/scan.ts';
import type { Scanner } from '../../codegen/scan/scanner.ts';

/** Scans arrays that broadcast together, along an axis or else flattened, into `outs` or else into new arrays. */
export function applyScan(
  call: string,
  place: Place,
  scanner: Scanner,
  inputs: readonly NDArray[],
  axis: number | undefined,
  outs: readonly NDArray[] | undefined,
): readonly NDArray[] {
  const shapes = inputs.map((x) => x.shape);
  const common = broadcastShapes(call, shapes);
  const shape = axis === undefined || common.length === 0 ? [sizeOf(common)] : common;
  const along = axisOf(call, axis === undefined ? 0 : axis, shape.length);
  for (const [index, out] of outs?.entries() ?? []) checkOut(call, out, shape, scanner.outputs[index] as DType);
  if (outs?.some((out, index) => outs.slice(0, index).some((other) => overlaps(out, other)))) throw outsOverlap(call);

  using temporaries = new Temporaries(place);
  const sources = inputs.map((x) => {
    const source = temporaries.reshaped(temporaries.broadcast(x, common), shape);
    return outs?.some((out) => clobbers(out, source)) ? temporaries.copy(source) : source;
  });
  const results = outs ?? scanner.outputs.map((dtype) => temporaries.empty(shape, dtype));
  runScan(place, outs ? storingAs(scanner, outs) : scanner, [...sources, ...results], along);
  return temporaries.release(results);
}

function storingAs(scanner: Scanner, outs: readonly NDArray[]): Scanner {
  const outputs = outs.map(({ dtype }) => dtype);
  if (outputs.every((dtype, index) => dtype === scanner.outputs[index])) return scanner;
  return {
    ...scanner,
    key: `${scanner.key} as ${outputs}`,
    outputs,
    finish: (state) => scanner.finish(state).map((element, index) => convertElement(element, outputs[index] as DType)),
  };
}
