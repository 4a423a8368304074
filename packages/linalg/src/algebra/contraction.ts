// Sums of products over named axes, as matrix products and reductions. All is for use in a scope.

import type { NDArray } from '@cu/array';
import { converted, promote, sizeOf, workingType } from '@cu/array/internal';
import { matmul } from '../matmul/matmul.ts';

/** An array with a different label for each axis. A label has the same length in every term. */
export interface Term {
  readonly array: NDArray;
  readonly labels: readonly string[];
}

/** Whether a label must be kept. */
type Need = (label: string) => boolean;

/** The sum along some axes, with no change of dtype. Bools are summed by `or`, as in a matrix product. */
function sumInType(x: NDArray, axis: readonly number[]): NDArray {
  const { dtype } = x;
  return dtype === 'bool' ? x.any({ axis }) : x.sum({ axis, dtype });
}

/** The sum of products along some axes. As in a matrix product, the products of halves are not rounded. */
function sumOfProducts(x: NDArray, y: NDArray, axes: readonly number[]): NDArray {
  const dtype = promote(x.dtype, y.dtype);
  return converted(sumInType(converted(x, workingType(dtype)).mul(y), axes), dtype);
}

function lengthOf({ array, labels }: Term, label: string): number {
  return array.shape[labels.indexOf(label)] as number;
}

/** A view with the axes in this order, which must have all the term's labels. Any other label is a new axis. */
function arranged({ array, labels }: Term, order: readonly string[]): NDArray {
  const places = order.map((label) => labels.indexOf(label));
  const view = array.transpose(places.filter((place) => place >= 0));
  return view.slice(...places.map((place) => (place < 0 ? null : ([] as const))));
}

/** Sums over the labels that are not needed. */
function reduced(term: Term, isNeeded: Need): Term {
  const axes = [...term.labels.keys()].filter((axis) => !isNeeded(term.labels[axis] as string));
  return axes.length === 0 ? term : { array: sumInType(term.array, axes), labels: term.labels.filter(isNeeded) };
}

/** The product of two terms, summed over the labels that both have and that are not needed. */
function multiply(a: Term, b: Term, isNeeded: Need): Term {
  const common = a.labels.filter((label) => b.labels.includes(label));
  const [batch, summed] = [common.filter(isNeeded), common.filter((label) => !isNeeded(label))];
  const [rows, columns] = [a, b].map(({ labels }) => labels.filter((label) => !common.includes(label))) as [
    string[],
    string[],
  ];
  const labels = [...batch, ...rows, ...columns];
  if (summed.length === 0) return { array: arranged(a, labels).mul(arranged(b, labels)), labels };
  if (rows.length + columns.length === 0) {
    const order = [...labels, ...summed];
    const axes = [...order.keys()].slice(labels.length);
    return { array: sumOfProducts(arranged(a, order), arranged(b, order), axes), labels };
  }
  const lengths = (term: Term, some: string[]): number[] => some.map((label) => lengthOf(term, label));
  const matrices = (term: Term, first: string[], second: string[]): NDArray =>
    arranged(term, [...batch, ...first, ...second]).reshape([
      ...lengths(term, batch),
      sizeOf(lengths(term, first)),
      sizeOf(lengths(term, second)),
    ]);
  const product = matmul(matrices(a, rows, summed), matrices(b, summed, columns));
  return { array: product.reshape([...lengths(a, [...batch, ...rows]), ...lengths(b, columns)]), labels };
}

/** Whether the output or another term has a label. */
function neededBy(output: readonly string[], others: readonly Term[]): Need {
  return (label) => output.includes(label) || others.some(({ labels }) => labels.includes(label));
}

/** The two terms whose product is smallest, and the others. */
function cheapestPair(terms: readonly Term[], output: readonly string[]): { a: Term; b: Term; others: Term[] } {
  const pairs = terms.flatMap((a, at) =>
    terms.slice(at + 1).map((b) => {
      const others = terms.filter((term) => term !== a && term !== b);
      const kept = [...new Set([...a.labels, ...b.labels])].filter(neededBy(output, others));
      return { a, b, others, size: sizeOf(kept.map((label) => lengthOf(a.labels.includes(label) ? a : b, label))) };
    }),
  );
  return pairs.reduce((best, pair) => (pair.size < best.size ? pair : best));
}

/** The product of terms of one dtype, summed over the labels that `output` lacks, as a new contiguous array. */
export function contract(given: readonly Term[], output: readonly string[]): NDArray {
  const { dtype } = (given[0] as Term).array;
  const needs = given.map((_, at) => neededBy(output, given.toSpliced(at, 1)));
  const ownSums = given.filter(({ labels }, at) => !labels.every(needs[at] as Need)).length;
  // Halves are rounded once, at the end: what one step gives the next could overflow them.
  const working = given.length - 1 + ownSums > 1 ? workingType(dtype) : dtype;
  let terms = given.map(({ array, labels }, at) =>
    reduced({ array: converted(array, working), labels }, needs[at] as Need),
  );
  while (terms.length > 1) {
    const { a, b, others } = cheapestPair(terms, output);
    terms = [...others, multiply(a, b, neededBy(output, others))];
  }
  const last = terms[0] as Term;
  const result = arranged(last, output);
  const isNew = last.array !== given[0]?.array;
  return isNew && result.isContiguous && working === dtype ? result : result.astype(dtype);
}
