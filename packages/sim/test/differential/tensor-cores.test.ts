// The layouts and the arithmetic of `mma` and `wgmma`, and the instructions that move their operands.

import { afterAll, describe, test } from 'vitest';
import { Rig, range } from '../executor/rig.ts';
import { dumpTile, fillTile, hopperKernel, isHopper } from './hopper.ts';
import { BITS, fill, ROUNDS, randomWords, type Type } from './random-matrices.ts';
import { recording } from './recording.ts';

const check = recording('tensor-cores');
const rig = new Rig();
afterAll(() => rig[Symbol.dispose]());

const named = (name: string, count: number) => range(count).map((index) => `%${name}${index}`);

/** Runs a block for each round of `fill`. A block's input has `words` words for each of `types`. */
function checkRounds(name: string, ptx: string, block: number, types: Type[], words: number, rounds = range(ROUNDS)) {
  const input = new Int32Array(rounds.length * types.length * words);
  const random = randomWords(4);
  for (const [at, round] of rounds.entries()) {
    for (const [part, type] of types.entries()) {
      const start = (at * types.length + part) * words;
      // Tiny products show only beside a tiny sum.
      fill(input.subarray(start, start + words), type, part === 2 && round === 2 ? 4 : round, random);
    }
  }
  const output = new Int32Array(rounds.length * words);
  rig.run(rig.kernel(ptx), { grid: rounds.length, block }, input, output, 0n);
  check(name, { inputs: [ptx, input], output });
}

const toOwnBlock = (bytes: number, parts: number) =>
  `mov.u32 %r0, %ctaid.x; mad.wide.u32 from, %r0, ${parts * bytes}, from; mad.wide.u32 to, %r0, ${bytes}, to;`;

/** Loads or stores a thread's registers, which are side by side in memory. */
function moveOwn(opcode: 'ld' | 'st', registers: string[], pointer: string, offset: number, size = 4): string {
  const each = registers.map((register, index) => {
    const address = `[%rd0+${offset + size * index}]`;
    return `${opcode}.global.b${8 * size} ${opcode === 'ld' ? `${register}, ${address}` : `${address}, ${register}`};`;
  });
  return `mad.wide.u32 %rd0, tid, ${size * registers.length}, ${pointer}; ${each.join('')}`;
}

describe.runIf(isHopper(rig))('on sm_90', () => {
  const scatteredRow = 'mul.lo.u32 %r8, tid, 37; and.b32 %r8, %r8, 63; mad.lo.u32 %r8, %r8, 16, tile;';

  test.each(['x1', 'x2', 'x4', 'x1.trans', 'x2.trans', 'x4.trans'])('ldmatrix and stmatrix, %s', (form) => {
    const registers = named('r', Number(form[1]));
    const load = `ldmatrix.sync.aligned.m8n8.${form}.shared.b16 {${registers}}, [%r8]; ${moveOwn('st', registers, 'to', 0)}`;
    const store = `${moveOwn('ld', registers, 'from', 0)} cvt.u64.u32 %rd1, %r8; cvta.shared.u64 %rd1, %rd1;
      stmatrix.sync.aligned.m8n8.${form}.b16 [%rd1], {${registers}}; bar.sync 0; ${dumpTile(1024)}`;
    checkRounds(`ldmatrix ${form}`, hopperKernel(fillTile(1024) + scatteredRow + load), 32, ['s32'], 256, [0]);
    checkRounds(`stmatrix ${form}`, hopperKernel(fillTile(1024) + scatteredRow + store), 32, ['s32'], 256, [0]);
  });

  test('movmatrix', () => {
    const body = `${moveOwn('ld', ['%r0'], 'from', 0)} movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r0; ${moveOwn('st', ['%r0'], 'to', 0)}`;
    checkRounds('movmatrix', hopperKernel(body), 32, ['s32'], 32, [0]);
  });

  const mmaForms = `
    m16n8k8 f32.f16.f16, m16n8k16 f32.f16.f16, m16n8k8 f16.f16.f16, m16n8k16 f16.f16.f16,
    m16n8k8 f32.bf16.bf16, m16n8k16 f32.bf16.bf16, m16n8k4 f32.tf32.tf32, m16n8k8 f32.tf32.tf32,
    m16n8k32 f32.e4m3.e4m3, m16n8k32 f32.e5m2.e4m3, m16n8k32 f16.e4m3.e5m2, m16n8k16 f32.e5m2.e5m2, m16n8k16 f16.e4m3.e4m3,
    m8n8k4 f64.f64.f64, m8n8k4.rz f64.f64.f64, m16n8k4 f64.f64.f64, m16n8k8.rm f64.f64.f64, m16n8k16 f64.f64.f64,
    m8n8k16 s32.s8.u8, m16n8k16.satfinite s32.u8.u8, m16n8k32 s32.s8.s8, m16n8k32.satfinite s32.u8.s8,
    m8n8k32 s32.s4.u4, m16n8k32 s32.u4.u4, m16n8k64.satfinite s32.s4.s4,
    m8n8k128.xor.popc s32.b1.b1, m16n8k128.and.popc s32.b1.b1, m16n8k256.and.popc s32.b1.b1`;

  test.each(mmaForms.split(',').map((form) => form.trim()))('mma %s', (form) => {
    const [shape, list] = form.split(' ');
    const [sum, ...factors] = list.split('.') as Type[];
    const [m, n, k] = shape.match(/\d+/g).map(Number);
    const size = sum === 'f64' ? 8 : 4;
    const registers = (name: string, type: Type, count: number) => named(name, (count * BITS[type]) / (256 * size));
    const operands = [registers('a', factors[0], m * k), registers('b', factors[1], k * n), registers('c', sum, m * n)];
    const vectors = operands.map((each) => `{${each}}`);
    const body = `.reg .b${8 * size} %a<8>, %b<4>, %c<4>; ${toOwnBlock(2048, 3)}
      ${operands.map((each, index) => moveOwn('ld', each, 'from', 2048 * index, size)).join('')}
      mma.sync.aligned.${shape}.row.col.${list}.${sum} ${vectors[2]}, ${vectors};
      ${moveOwn('st', operands[2], 'to', 0, size)}`;
    const ptx = hopperKernel(body).replace('8.3', /e\dm/.test(list) ? '8.7' : '8.3');
    checkRounds(`mma ${form}`, ptx, 32, [...factors, sum], 512);
  });

  interface Product {
    readonly types?: string;
    readonly n?: number;
    /** The descriptors' top two bits, and their other fields. */
    readonly swizzle?: number;
    readonly leading?: number;
    readonly stride?: number;
    readonly start?: number;
    readonly baseOffset?: number;
    readonly fromRegisters?: boolean;
    /** The operands from scale-d on. */
    readonly rest?: string;
  }

  function checkProduct(product: Product, rounds: number[]): void {
    const {
      types = 'f32.f16.f16',
      n = 16,
      swizzle = 0,
      leading = 128,
      stride = 256,
      start = 0,
      baseOffset = 0,
    } = product;
    const [sum, ...factors] = types.replace('satfinite.', '').split('.').slice(0, 3) as Type[];
    const scales = sum === 's32' ? '' : ', 1, 1';
    const transposes = BITS[factors[0]] === 16 ? ', 0, 0'.slice(product.fromRegisters ? 3 : 0) : '';
    const { rest = `1${scales}${transposes}` } = product;
    const fields =
      (BigInt(swizzle) << 62n) | (BigInt(baseOffset) << 49n) | (BigInt(stride) << 28n) | (BigInt(leading) << 12n);
    const describe = (register: string, offset: number) =>
      `add.u32 %r1, tile, ${offset + start}; bfe.u32 %r1, %r1, 4, 14; cvt.u64.u32 ${register}, %r1;
      or.b64 ${register}, ${register}, 0x${fields.toString(16)};`;
    const sums = named('c', (n * BITS[sum]) / 64);
    const bytes = Math.max(16384, 512 * sums.length);
    const body = `.reg .b32 %a<4>, %c<128>; ${toOwnBlock(bytes, 3)}
      ${fillTile(16384)} add.u32 tile, tile, 16384; add.u64 %rd3, from, ${bytes}; ${fillTile(16384, '%rd3')}
      sub.u32 tile, tile, 16384; ${describe('%rd1', 0)} ${describe('%rd2', 16384)}
      ${moveOwn('ld', named('a', 4), 'from', 0)} ${moveOwn('ld', sums, 'from', 2 * bytes)}
      wgmma.fence.sync.aligned;
      wgmma.mma_async.sync.aligned.m64n${n}k${256 / BITS[factors[0]]}.${types} {${sums}},
        ${product.fromRegisters ? `{${named('a', 4)}}` : '%rd1'}, %rd2, ${rest};
      wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0; ${moveOwn('st', sums, 'to', 0)}`;
    const name = `wgmma ${Object.entries(product).flat().join(' ')}`;
    checkRounds(name, hopperKernel(body, { tileBytes: 32768 }), 128, [...factors, sum], bytes / 4, rounds);
  }

  test.each([
    'f32.f16.f16',
    'f16.f16.f16',
    'f32.bf16.bf16',
    'f32.tf32.tf32',
    'f32.e4m3.e4m3',
    'f32.e5m2.e4m3',
    'f16.e4m3.e5m2',
    's32.s8.s8',
    'satfinite.s32.u8.u8',
    's32.b1.b1.and.popc',
  ])('wgmma has the sums of %s', (types) => {
    checkProduct({ types }, range(ROUNDS));
    checkProduct({ types, fromRegisters: true }, [0]);
  });

  const transposed = '1, 1, 1, 1, 1';
  test.each<Product>([
    { n: 8, leading: 1024, stride: 128 },
    { n: 256, leading: 4096, stride: 128, rest: '0, -1, 1, 0, 0' },
    { n: 32, swizzle: 3, leading: 16, stride: 256, rest: '1, -1, -1, 0, 0' },
    { n: 40, swizzle: 2, leading: 16, stride: 512, start: 32 },
    { n: 64, swizzle: 1, leading: 16, stride: 1024, start: 96, rest: '1, 1, -1, 0, 0' },
    { n: 64, swizzle: 1, stride: 1024, start: 384 },
    { n: 64, swizzle: 1, stride: 1024, start: 384, baseOffset: 3 },
    { n: 64, swizzle: 2, stride: 512, start: 128, baseOffset: 1 },
    { n: 24, leading: 2048, stride: 128, rest: transposed },
    { n: 32, swizzle: 3, leading: 256, stride: 2048, rest: transposed },
    { n: 96, swizzle: 2, leading: 2048, stride: 512, rest: transposed },
    { n: 192, swizzle: 1, leading: 4096, stride: 1024, start: 2048, rest: transposed },
    { n: 32, swizzle: 1, leading: 4096, stride: 1024, start: 64, fromRegisters: true, rest: '1, 1, 1, 1' },
  ])('wgmma finds its factors by %j', (product) => checkProduct(product, [0]));
});
