import { getOrInsert } from '../../../util/collections.ts';
import {
  carried,
  FRAGMENT_WORDS,
  FragmentTransfer,
  multiplyFragments,
  operandsOf,
  wholeWarp,
} from '../../builtins/tensor-core.ts';
import type { Operation } from '../../codegen/operation.ts';
import { type InstructionRow, row } from '../../codegen/row.ts';
import { U32, U64 } from '../../codegen/types.ts';
import { ELEMENTS, type Element, Fragment, type MatrixShape } from '../../numbers/fragments.ts';
import {
  BIT_PRODUCTS,
  doubleProduct,
  integerProduct,
  narrowProduct,
  type Product,
} from '../../numbers/matrix-product.ts';
import { readAddress, takePointerSpace } from './address.ts';

/** A shape, and the types that its factors and its sums can have. */
interface Form extends MatrixShape {
  readonly factors: readonly string[];
  readonly sums: readonly string[];
}

const ANY_SIXTEEN = { k: 16, factors: ['f16', 'bf16', 's8', 'u8'], sums: ['f16', 'f32', 's32'] };
const FORMS: Record<string, Form> = {
  m16n16k16: { m: 16, n: 16, ...ANY_SIXTEEN },
  m8n32k16: { m: 8, n: 32, ...ANY_SIXTEEN },
  m32n8k16: { m: 32, n: 8, ...ANY_SIXTEEN },
  m16n16k8: { m: 16, n: 16, k: 8, factors: ['tf32'], sums: ['f32'] },
  m8n8k4: { m: 8, n: 8, k: 4, factors: ['f64'], sums: ['f64'] },
  m8n8k32: { m: 8, n: 8, k: 32, factors: ['s4', 'u4'], sums: ['s32'] },
  m8n8k128: { m: 8, n: 8, k: 128, factors: ['b1'], sums: ['s32'] },
};

/** A kernel has hundreds of these instructions, and only a few kinds of fragment. */
const fragments = new Map<string, Fragment>();

function fragmentOf(op: Operation, role: 'a' | 'b' | 'c', form: Form, type = ''): Fragment {
  if (!(role === 'c' ? form.sums : form.factors).includes(type)) op.invalid('has a type that its shape cannot have');
  const key = [role, form.m, form.n, form.k, type].join();
  return getOrInsert(fragments, key, () => new Fragment(role, form, ELEMENTS.get(type) as Element));
}

/** Copies a fragment's registers to an array of words. */
function putRegisters(op: Operation, which: number, fragment: Fragment, words: string, first = 0): void {
  const type = fragment.element.bits === 64 ? U64 : U32;
  const values = op.elements(which, fragment.registerCount).map((register) => op.read(register, type));
  const parts = values.flatMap(({ lo, hi }) => (type === U64 ? [lo, hi] : [lo])).slice(0, fragment.wordCount);
  op.code.emit(parts.map((part, index) => `${words}[${first + index}]=${part};`).join(''));
}

/** Sets the result's registers from an array of words. */
function setRegisters(op: Operation, fragment: Fragment, words: string): void {
  for (const [index, register] of op.elements(0, fragment.registerCount).entries()) {
    if (fragment.element.bits < 64) op.write(register, U32, `${words}[${index % fragment.wordCount}]`);
    else op.write(register, U64, { lo: `${words}[${2 * index}]`, hi: `${words}[${2 * index + 1}]` });
  }
}

function transfer(op: Operation, kind: 'read' | 'write', form: Form, [type]: readonly string[]): void {
  const role = op.choose<'a' | 'b' | 'c'>(kind === 'read' ? { a: 'a', b: 'b', c: 'c' } : { d: 'c' });
  const fragment = fragmentOf(op, role, form, type);
  const isRowMajor = op.choose({ row: true, col: false });
  if (fragment.element.bits < 8 && isRowMajor !== fragment.runsAlongRows) op.invalid('has the wrong layout');
  const words = op.code.bind(carried.words);

  // The program cannot know which lane moves which element, so the warp is in step before and after.
  const meeting = wholeWarp(kind === 'read' ? 'wmma.load' : 'wmma.store');
  op.waitFor(meeting);
  const { lo, hi, space } = readAddress(op, kind === 'read' ? 1 : 0, takePointerSpace(op));
  const stride = op.instruction.operands.length > 2 ? op.word(2) : isRowMajor ? fragment.columns : fragment.rows;
  const unit = new FragmentTransfer(kind, space, fragment, isRowMajor, op.instruction.line);
  if (kind === 'write') putRegisters(op, 1, fragment, words);
  op.code.emit(`${op.code.bind(unit)}.run(t,${lo},${hi},${stride});`);
  if (kind === 'read') setRegisters(op, fragment, words);
  op.waitFor(meeting);
}

function takeProduct(op: Operation, factor: Element, c: Element, d: Element): Product {
  if (factor.name === 'b1' && op.flag('popc')) return op.choose(BIT_PRODUCTS);
  if (d.name === 's32') return integerProduct(op.flag('satfinite'));
  if (d.name === 'f64') return doubleProduct(op.option(['rn', 'rz', 'rm', 'rp']) ?? 'rn');
  return narrowProduct(factor, c.name === 'f16' && d.name === 'f16');
}

function multiply(op: Operation, form: Form, types: readonly string[]): void {
  // With halves in A and B, only D's and C's types are named.
  const [dType, aType, bType, cType] = types.length === 2 ? [types[0], 'f16', 'f16', types[1]] : types;
  const [a, b] = [fragmentOf(op, 'a', form, aType), fragmentOf(op, 'b', form, bType)];
  const [c, d] = [fragmentOf(op, 'c', form, cType), fragmentOf(op, 'c', form, dType)];
  // A fragment is the same in whichever order memory held it.
  op.ignore(/^(row|col)$/);
  const operands = () => op.code.temporary(op.call(operandsOf, 't'));
  const words = operands();
  for (const [index, source] of [a, b, c].entries()) putRegisters(op, index + 1, source, words, index * FRAGMENT_WORDS);
  // A lane's share of the multiplications, which keeps a slice about as long as any other.
  op.code.charge((form.m * form.n * form.k) / 32);
  op.waitFor(multiplyFragments(form, [a, b, c], d, takeProduct(op, a.element, c.element, d.element)));
  setRegisters(op, d, operands());
}

function wmma(op: Operation): void {
  const types = op.instruction.modifiers.filter((modifier) => ELEMENTS.has(modifier));
  for (const type of types) op.flag(type);
  op.ignore(/^(sync|aligned)$/);
  const form = op.choose(FORMS);
  if (op.flag('mma')) multiply(op, form, types);
  else transfer(op, op.choose<'read' | 'write'>({ load: 'read', store: 'write' }), form, types);
}

/** Matrix products by a whole warp. No other instruction has types of less than a byte, so those count as none. */
export const MATRIX_ROWS: InstructionRow[] = [
  row('wmma', 'f16 bf16 tf32 f32 f64 s8 u8 s32', [2, 4], wmma),
  row('wmma', '', [2, 3], wmma),
];
