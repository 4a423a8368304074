// What the four warps of a warpgroup do together.

import { SharedMatrix } from '../../builtins/matrix/shared-matrix.ts';
import { AWAIT_PRODUCTS, COMMIT_PRODUCTS, issueProduct } from '../../builtins/matrix/warpgroup.ts';
import { resizeRegisters } from '../../builtins/register-pool.ts';
import { PRODUCT_NUMBER } from '../../codegen/in-flight.ts';
import { type Operation, WHOLE_WARP } from '../../codegen/operation.ts';
import { type InstructionRow, row } from '../../codegen/row.ts';
import { knownNumber, PRED, U64 } from '../../codegen/types.ts';
import { checkTypes, takeProduct } from './products.ts';
import { registerMatrix, takeElements, takeShape } from './registers.ts';

const REGISTERS_PER_MULTIPROCESSOR = 65536;

function multiply(op: Operation): void {
  const elements = takeElements(op);
  const types = checkTypes(op, [...elements, elements[0]]);
  const [sum, aType, bType] = types;
  const shape = takeShape(op);
  const { m, n, k } = shape;
  if (op.flag('sp') || sum.bits === 64 || aType.bits === 4) op.unsupported();
  if (m !== 64 || n % 8 !== 0 || n < 8 || n > 256 || k * aType.bits !== 256)
    op.invalid('has a shape that its types cannot have');

  const { operands, line } = op.instruction;
  const isInRegisters = op.operand(1).kind === 'vector';
  const [aScale, bScale, ...transposes] = operands
    .slice(4)
    .map((operand) =>
      operand.kind === 'integer' ? Number(operand.value) : op.invalid('needs constants after its fourth operand'),
    );
  const [transposesA, transposesB] = isInRegisters ? [0, ...transposes] : transposes;
  const warpShape = { m: 16, n, k };
  const descriptor = (which: number): Int32Array => Int32Array.from(op.slotsOf(which, U64));
  const a = isInRegisters
    ? registerMatrix(op, 1, 'a', warpShape, aType)
    : new SharedMatrix('a', aType, m, k, !transposesA, descriptor(1), line);
  const b = new SharedMatrix('b', bType, n, k, !transposesB, descriptor(2), line);
  const d = registerMatrix(op, 0, 'c', warpShape, sum);
  const accumulators = op.linker.checks
    ? op.elements(0, d.fragment.registerCount).flatMap((each) => op.register(each) ?? [])
    : [];
  const flightSlots = Int32Array.from(accumulators, (register) => op.code.slotOf(register, PRODUCT_NUMBER));
  const product = takeProduct(op, shape, types);
  op.code.charge((m * n * k) / 128);
  op.waitFor(
    issueProduct({ shape, product, a, b, d, negates: aScale !== bScale, flightSlots }),
    WHOLE_WARP,
    op.word(3, PRED),
  );
}

function synchronize(op: Operation): void {
  op.ignore(/^(sync|aligned)$/);
  if (op.flag('commit_group')) op.waitFor(COMMIT_PRODUCTS);
  else if (op.flag('wait_group')) op.waitFor(AWAIT_PRODUCTS, WHOLE_WARP, op.word(0));
  else if (!op.flag('fence')) op.unsupported();
}

/** How many registers each thread starts with. ptxas ignores `setmaxnreg` in a kernel that does not say. */
function initialRegisters({ routine }: Operation): number | undefined {
  const threads = routine.maxThreads;
  const [blocks] = routine.directive('minnctapersm') ?? [];
  const fitting = threads && blocks && 8 * Math.floor(REGISTERS_PER_MULTIPROCESSOR / (8 * threads * blocks));
  return routine.directive('maxnreg')?.[0] ?? (fitting ? Math.min(fitting, 256) : undefined);
}

function setRegisters(op: Operation): void {
  op.ignore(/^(inc|dec|sync|aligned)$/);
  const count = knownNumber(op.word(0)) ?? 0;
  if (count < 24 || count > 256 || count % 8 !== 0) op.invalid('needs a multiple of 8 from 24 to 256');
  const initialCount = initialRegisters(op);
  if (initialCount !== undefined) op.waitFor(resizeRegisters(count, initialCount));
}

/** `wgmma` and `setmaxnreg`. */
export const WARPGROUP_ROWS: InstructionRow[] = [
  row('wgmma.mma_async', 'f16 bf16 tf32 f32 s8 u8 s32', [4, 10], multiply),
  row('wgmma', '', [0, 1], synchronize),
  row('setmaxnreg', 'u32', 1, setRegisters),
];
