// Matrix products by one warp, and the moves of their operands.

import { FragmentTransfer } from '../../builtins/matrix/fragment-transfer.ts';
import { transferMatrices, transposeMatrix } from '../../builtins/matrix/matrix-moves.ts';
import { warpProduct } from '../../builtins/matrix/tensor-core.ts';
import { wholeWarp } from '../../builtins/matrix/whole-warp.ts';
import { type Operation, WHOLE_WARP } from '../../codegen/operation.ts';
import { type InstructionRow, row } from '../../codegen/row.ts';
import { ELEMENTS, type Element, type MatrixShape } from '../../numbers/fragments.ts';
import { readAddress, readSharedAddress, takePointerSpace } from './address.ts';
import { checkTypes, type ProductTypes, takeProduct } from './products.ts';
import { registerMatrix, registerSlots, takeElements, takeShape } from './registers.ts';

const SIXTEEN = 'f16 bf16 s8 u8 f32 s32';

/** The types that `wmma`'s matrices may have, by shape. */
const WMMA_TYPES: Record<string, string> = {
  m16n16k16: SIXTEEN,
  m8n32k16: SIXTEEN,
  m32n8k16: SIXTEEN,
  m16n16k8: 'tf32 f32',
  m8n8k4: 'f64',
  m8n8k32: 's4 u4 s32',
  m8n8k128: 'b1 s32',
};

/** The types that `mma`'s factors may have, by shape. */
const MMA_TYPES: Record<string, string> = {
  m8n8k4: 'f64',
  m8n8k16: 's8 u8',
  m8n8k32: 's4 u4',
  m8n8k128: 'b1',
  m16n8k4: 'tf32 f64',
  m16n8k8: 'f16 bf16 tf32 f64',
  m16n8k16: 'f16 bf16 f64 s8 u8 e4m3 e5m2',
  m16n8k32: 's8 u8 s4 u4 e4m3 e5m2',
  m16n8k64: 's4 u4',
  m16n8k128: 'b1',
  m16n8k256: 'b1',
};

function multiply(op: Operation, name: string, shape: MatrixShape, types: ProductTypes): void {
  const operand = (which: 0 | 1 | 2 | 3, role: 'a' | 'b' | 'c') => registerMatrix(op, which, role, shape, types[which]);
  const operands = [operand(0, 'c'), operand(1, 'a'), operand(2, 'b'), operand(3, 'c')] as const;
  // A lane's share of the multiplications, which keeps a slice about as long as any other.
  op.code.charge((shape.m * shape.n * shape.k) / 32);
  op.waitFor(warpProduct(name, shape, takeProduct(op, shape, types), operands));
}

function mma(op: Operation): void {
  const types = checkTypes(op, takeElements(op));
  const shape = takeShape(op);
  if (!MMA_TYPES[shape.name]?.split(' ').includes(types[1].name) || op.modifiers.some((each) => each.startsWith('sp')))
    op.unsupported();
  if (op.option(['row', 'col']) !== 'row' || !op.flag('col')) op.invalid('needs .row.col');
  multiply(op, 'mma', shape, types);
}

function transfer(op: Operation, kind: 'read' | 'write', shape: MatrixShape, element: Element): void {
  const role = op.choose<'a' | 'b' | 'c'>(kind === 'read' ? { a: 'a', b: 'b', c: 'c' } : { d: 'c' });
  const isSum = role === 'c';
  if (isSum ? !element.encode && element.bits < 64 : /^[fs]32$/.test(element.name))
    op.invalid('has a type that its matrix cannot have');
  const registers = registerMatrix(op, kind === 'read' ? 0 : 1, role, shape, element);
  const { fragment } = registers;
  const isRowMajor = op.choose({ row: true, col: false });
  if (element.bits < 8 && isRowMajor !== fragment.runsAlongRows) op.invalid('has the wrong layout');

  // The program cannot know which lane moves which element, so the warp is in step before and after.
  const meeting = wholeWarp(kind === 'read' ? 'wmma.load' : 'wmma.store');
  op.waitFor(meeting);
  const { lo, hi, space } = readAddress(op, kind === 'read' ? 1 : 0, takePointerSpace(op));
  const stride = op.instruction.operands.length > 2 ? op.word(2) : isRowMajor ? fragment.columns : fragment.rows;
  const unit = new FragmentTransfer(kind, space, registers, isRowMajor, op.instruction.line);
  op.code.emit(`${op.code.bind(unit)}.run(t,${lo},${hi},${stride});`);
  op.waitFor(meeting);
}

function wmma(op: Operation): void {
  const types = takeElements(op);
  const shape = takeShape(op);
  const allowed = WMMA_TYPES[shape.name]?.split(' ') ?? op.unsupported();
  if (types.length === 0 || types.some(({ name }) => !allowed.includes(name)))
    op.invalid('has a type that its shape cannot have');
  if (!op.flag('mma')) {
    transfer(op, op.choose<'read' | 'write'>({ load: 'read', store: 'write' }), shape, types[0] as Element);
    return;
  }
  // A fragment is the same in whichever order memory held it.
  op.ignore(/^(row|col)$/);
  // With halves in A and B, only D's and C's types are named.
  const half = ELEMENTS.get('f16');
  multiply(op, 'wmma.mma', shape, checkTypes(op, types.length === 2 ? [types[0], half, half, types[1]] : types));
}

function takeTile(op: Operation): void {
  op.ignore(/^(sync|aligned)$/);
  if (!op.flag('m8n8')) op.unsupported();
}

function moveMatrices(kind: 'read' | 'write'): InstructionRow['emit'] {
  const [data, address] = kind === 'read' ? [0, 1] : [1, 0];
  return (op) => {
    takeTile(op);
    const slots = registerSlots(op, data, op.choose({ x1: 1, x2: 2, x4: 4 }));
    const unit = transferMatrices(kind, slots, op.flag('trans'), op.instruction.line);
    op.waitFor(unit, WHOLE_WARP, readSharedAddress(op, address, 'a matrix'));
  };
}

/** No other instruction has types of less than a byte, so those count as none. */
export const MATRIX_ROWS: InstructionRow[] = [
  row('wmma', 'f16 bf16 tf32 f32 f64 s8 u8 s32', [2, 4], wmma),
  row('wmma', '', [2, 3], wmma),
  row('mma', 'f16 f32 f64 s32', [4, 10], mma),
  row('ldmatrix', 'b16', 2, moveMatrices('read')),
  row('stmatrix', 'b16', 2, moveMatrices('write')),
  row('movmatrix', 'b16', 2, (op) => {
    takeTile(op);
    if (!op.flag('trans')) op.invalid('needs .trans');
    op.waitFor(transposeMatrix(registerSlots(op, 0, 1), registerSlots(op, 1, 1)));
  }),
];
