import { type Analysis, distanceOf } from '../ir/analysis.ts';
import type { KernelDraft } from '../ir/evaluate.ts';
import type { Store } from '../ir/expr.ts';
import { linearKernel } from './linear.ts';
import { outerKernel } from './outer.ts';
import { spreadKernel } from './spread.ts';
import { tiledKernel } from './tiled.ts';

/** The kernel of a body without reductions. Its loops are in the order of the first store's memory. */
export function mapKernel(analysis: Analysis): KernelDraft {
  const { kept, stores } = analysis.body;
  const { index } = stores[0] as Store;
  const loops = analysis.loopsOver(kept.toSorted((a, b) => distanceOf(index, b) - distanceOf(index, a)));
  return (
    tiledKernel(analysis, loops) ??
    outerKernel(analysis, loops) ??
    spreadKernel(analysis, loops) ??
    linearKernel(analysis, loops)
  );
}
