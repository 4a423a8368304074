// What the epilogues of both kinds of kernel have in common.

import type { DType } from '@cu/array';
import { convertElement, type Element, type Epilogue, elementsOf } from '@cu/array/internal';
import type { Stack } from './product.ts';

/** Along which axes of its matrices an operand's elements differ. */
export interface Variation {
  readonly hasRows: boolean;
  readonly hasColumns: boolean;
}

/** All that a kernel's code depends on in an epilogue. `operands` say how each is read. */
export interface EpilogueVariant<Operand extends Variation> extends Pick<Epilogue, 'formula' | 'name'> {
  readonly operands: readonly Operand[];
}

export function variationOf({ rowStride, columnStride }: Stack): Variation {
  return { hasRows: rowStride !== 0, hasColumns: columnStride !== 0 };
}

/** Equal for epilogues that trace to the same code. */
export function keyOf(epilogue: EpilogueVariant<Variation> | undefined): string {
  return epilogue ? `${epilogue.name} ${JSON.stringify(epilogue.operands)} ${epilogue.formula.key}` : '';
}

/** Traces the results at some positions, each of which has a sum and then the operands' elements. `params` hold the scalars. */
export function evaluateEpilogue(
  { formula }: EpilogueVariant<Variation>,
  positions: readonly Element[][],
  params: readonly unknown[],
): Element[] {
  const scalars = elementsOf(formula.scalars, params);
  const rounded = positions.map((each) => each.with(0, convertElement(each[0] as Element, formula.inputs[0] as DType)));
  return formula.evaluate(rounded, scalars);
}
