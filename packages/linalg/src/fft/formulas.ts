// The elementwise steps of transforms. Each is made once, since launches are cached by a formula's identity.

import type { DType } from '@cu/array';
import {
  type ComplexValue,
  conjugateElement,
  convertElement,
  type Formula,
  mapParts,
  partType,
  Trie,
} from '@cu/array/internal';
import type { AnyValue } from '@cu/kernel/internal';

/** Makes a formula once for each list of dtypes. */
export function formulas<Types extends DType[]>(
  name: string,
  make: (...types: Types) => Omit<Formula, 'key'>,
): (...types: Types) => Formula {
  const known = new Trie<Formula>();
  return (...types) => {
    let node = known;
    for (const dtype of types) node = node.at(dtype);
    node.value ??= { key: `fft ${name} ${types}`, ...make(...types) };
    return node.value;
  };
}

/** An element times a real scalar, converted. */
export const scaled = formulas('scaled', (from: DType, to: DType) => ({
  inputs: [from],
  scalars: [partType(from)],
  outputs: [to],
  evaluate([x], [factor]) {
    const product = mapParts(x as ComplexValue, (part) => part.mul(factor as AnyValue));
    return [convertElement(product, to)];
  },
}));

/** The conjugate of a complex number. */
export const conjugate = formulas('conjugate', (dtype: DType) => ({
  inputs: [dtype],
  scalars: [],
  outputs: [dtype],
  evaluate: (inputs) => inputs.map(conjugateElement),
}));
