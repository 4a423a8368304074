import type { Operation } from '../../codegen/operation.ts';
import type { Element, MatrixShape } from '../../numbers/fragments.ts';
import { BIT_PRODUCTS, doubleProduct, integerProduct, type Product } from '../../numbers/matrix-product.ts';
import { narrowProduct, widenedProduct } from '../../numbers/narrow-product.ts';

/** The types of a product's D, A, B and C. */
export type ProductTypes = readonly [d: Element, a: Element, b: Element, c: Element];

/** The types that may be multiplied with each other, and the sums that they may have. */
const FAMILIES = [
  ['f16', 'f16 f32'],
  ['bf16', 'f32'],
  ['tf32', 'f32'],
  ['e4m3 e5m2', 'f16 f32'],
  ['f64', 'f64'],
  ['s8 u8', 's32'],
  ['s4 u4', 's32'],
  ['b1', 's32'],
].map((lists) => lists.map((list) => list.split(' ')) as [factors: string[], sums: string[]]);

/** Refuses types that no tensor core multiplies together. */
export function checkTypes(op: Operation, [d, a, b, c]: readonly (Element | undefined)[]): ProductTypes {
  const has = (names: string[], ...elements: (Element | undefined)[]): boolean =>
    elements.every((each) => names.includes(each?.name ?? ''));
  if (!FAMILIES.some(([factors, sums]) => has(factors, a, b) && has(sums, c, d))) op.unsupported();
  return [d, a, b, c] as ProductTypes;
}

/** Takes the modifiers that choose a product's arithmetic. */
export function takeProduct(op: Operation, shape: MatrixShape, [d, a, b, c]: ProductTypes): Product {
  const { opcode } = op.instruction;
  if (a.name === 'b1') return op.flag('popc') ? op.choose(BIT_PRODUCTS) : op.invalid('needs .popc');
  if (d.name === 's32') return integerProduct(op.flag('satfinite'));
  if (d.name === 'f64') return doubleProduct(op.option(['rn', 'rz', 'rm', 'rp']) ?? 'rn');
  const sum = c.name === 'f16' && d.name === 'f16' ? 'f16' : 'f32';
  if (a.bits === 8 && opcode === 'mma') return widenedProduct(shape, sum);
  return narrowProduct(a, b, sum, a.name === 'tf32' && opcode === 'wmma' ? 4 : shape.k);
}
