import { getOrInsert } from '../../../util/collections.ts';
import { RegisterMatrix, type RegisterSlots } from '../../builtins/matrix/register-matrix.ts';
import type { Operation } from '../../codegen/operation.ts';
import { U32, U64 } from '../../codegen/types.ts';
import { ELEMENTS, type Element, Fragment, type MatrixShape } from '../../numbers/fragments.ts';

/** Where the registers of a vector operand are, for a unit that reads and writes them in the frame. */
export function registerSlots(op: Operation, which: number, length: number, type = U32): RegisterSlots {
  const words = op.elements(which, length).flatMap((element) => {
    const taint = op.taints?.slotOf(op.register(element)) ?? -1;
    return op.slotsOf(element, type).map((slot) => ({ slot, taint }));
  });
  return { words: Int32Array.from(words, ({ slot }) => slot), taints: Int32Array.from(words, ({ taint }) => taint) };
}

/** A kernel has hundreds of matrix instructions, and only a few kinds of fragment. */
const fragments = new Map<string, Fragment>();

/** Operand `which`, as a matrix of a product of this shape. */
export function registerMatrix(
  op: Operation,
  which: number,
  role: Fragment['role'],
  shape: MatrixShape,
  element: Element,
): RegisterMatrix {
  const isWmma = op.instruction.opcode === 'wmma';
  const key = [role, shape.m, shape.n, shape.k, element.name, isWmma].join();
  const fragment = getOrInsert(fragments, key, () => new Fragment(role, shape, element, isWmma));
  return new RegisterMatrix(
    fragment,
    registerSlots(op, which, fragment.registerCount, element.bits === 64 ? U64 : U32),
  );
}

/** Takes the types of a matrix instruction, in order, and what says that a warp runs it together. */
export function takeElements(op: Operation): Element[] {
  const elements = op.instruction.modifiers.flatMap((modifier) => ELEMENTS.get(modifier) ?? []);
  for (const { name } of elements) op.flag(name);
  op.ignore(/^(sync|aligned)$/);
  return elements;
}

/** Takes a modifier such as `.m16n8k16`. */
export function takeShape(op: Operation): MatrixShape & { readonly name: string } {
  const name =
    op.option(op.modifiers.filter((modifier) => /^m\d+n\d+k\d+$/.test(modifier))) ?? op.invalid('has no shape');
  const [m, n, k] = name.slice(1).split(/[nk]/).map(Number) as [number, number, number];
  return { name, m, n, k };
}
