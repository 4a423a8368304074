// Whole kernels in CUDA C++, and the units whose results the PTX ISA leaves to the hardware.

import { ArrayFormat, LaunchAttributeId, MemoryType, ResourceType } from '@cu/driver';
import { onGpu } from '@cu/testing';
import { afterAll, describe, expect, test } from 'vitest';
import { archivedBuilds, entry, HEADER, Rig, range } from '../executor/rig.ts';
import { BITS, fill, ROUNDS, randomWords, type Type } from './random-matrices.ts';
import { recording } from './recording.ts';

const check = recording('programs');
const rig = new Rig({ devices: ['sm_100'] });
const { cu } = rig;
afterAll(() => rig[Symbol.dispose]());

/** The builds of a file in `programs/`. Those for sm_100 run only on the simulator, and must agree with the others. */
function buildsOf(file: string) {
  return archivedBuilds(new URL(`programs/${file}.ptx.br`, import.meta.url))
    .filter(([flags]) => !(onGpu && flags.includes('sm_100')))
    .map(([flags, ptx]) => ({ flags, ptx, module: rig.load(ptx) }));
}

describe.each(['cub', 'groups', 'language'])('%s.cu', (file) => {
  const builds = buildsOf(file);
  const names = [...(builds[0]?.ptx ?? '').matchAll(/\.entry ([a-z]\w*)/g)].map(([, name]) => name as string);
  const input = Int32Array.from({ length: 1024 }, randomWords(0));
  const grid = { gridDimX: 2, gridDimY: 1, gridDimZ: 1, blockDimX: 128, blockDimY: 1, blockDimZ: 1 };
  const config = {
    ...grid,
    sharedMemBytes: 0,
    hStream: null,
    attrs: [{ id: LaunchAttributeId.COOPERATIVE, value: [1] }],
  };

  test.each(names)("%s gives the GPU's results in every build", (name) => {
    const outputs = builds.map(({ module }) => {
      const output = new Int32Array(4096);
      const [from, to] = [input, output].map((array) => {
        const pointer = cu.cuMemAlloc(array.byteLength);
        cu.cuMemcpyHtoD(pointer, array, array.byteLength);
        return pointer;
      });
      const params = BigUint64Array.of(BigInt(from), BigInt(to));
      cu.cuLaunchKernelEx(config, cu.cuModuleGetFunction(module, name), new Uint8Array(params.buffer));
      cu.cuMemcpyDtoH(output, to, output.byteLength);
      for (const pointer of [from, to]) cu.cuMemFree(pointer);
      return output;
    });
    for (const [index, { flags }] of builds.entries()) {
      expect(
        outputs[index].findIndex((word, at) => word !== outputs[0][at]),
        `the first odd word of ${flags}`,
      ).toBe(-1);
    }
    check(name, { inputs: [input], output: outputs[0] });
  });
});

// The library is made of `.approx` instructions, whose last bits are the hardware's own, so it is held to the host's.
describe('math.cu', () => {
  const builds = buildsOf('math');
  const factorial = (n: number): number => (n < 2 ? 1 : n * factorial(n - 1));
  const spread = (low: number, high: number) => (share: number) => low + share * (high - low);
  const anySize = (share: number) => 10 ** (60 * share - 30);

  test.each<[string, (x: number, y: number) => number, (share: number) => number]>([
    ['sin', Math.sin, anySize],
    ['tan', Math.tan, spread(-1.5, 1.5)],
    ['asin', Math.asin, spread(-1, 1)],
    ['atan2', Math.atan2, spread(-9, 9)],
    ['exp', Math.exp, spread(-80, 80)],
    ['expm1', Math.expm1, spread(-2, 2)],
    ['log', Math.log, anySize],
    ['pow', Math.pow, spread(0.1, 20)],
    ['cbrt', Math.cbrt, anySize],
    ['hypot', Math.hypot, anySize],
    ['tanh', Math.tanh, spread(-5, 5)],
    ['fmod', (x, y) => x % y, spread(1, 1000)],
    ['tgamma', (x) => factorial(x - 1), (share) => Math.ceil(30 * share)],
  ])('%s is as accurate as the library says', (name, expected, domain) => {
    const random = randomWords(1);
    const input = Float64Array.from({ length: 128 }, () => Math.fround(domain((random() >>> 0) / 2 ** 32)));
    for (const { flags, module } of builds) {
      const output = new Float64Array(128);
      rig.run(cu.cuModuleGetFunction(module, `${name}_`), { block: 64 }, input, output);
      const worstError = (width: 0 | 1, counts = (_: number) => true) =>
        Math.max(
          ...range(64)
            .filter((index) => counts(input[2 * index]))
            .map((index) => Math.abs(output[2 * index + width] / expected(input[2 * index], input[2 * index + 1]) - 1)),
        );
      expect(worstError(1), flags).toBeLessThan(12 * 2 ** -52);
      // Fast math has an absolute error, and no sine of a large angle.
      if (flags.includes('fast'))
        expect(
          worstError(0, (x) => x > 0.1 && x < 1000),
          flags,
        ).toBeLessThan(1e-2);
      else expect(worstError(0), flags).toBeLessThan(6 * 2 ** -23);
    }
  });
});

describe('wmma', () => {
  /** Each matrix has this many bytes to itself. */
  const ROOM = 4096;

  const sixteens = ['m16n16k16', 'm8n32k16', 'm32n8k16'].flatMap((shape, index) => [
    [shape, 'f16', 'f32', 'f32', ''],
    [shape, 'f16', 'f16', 'f16', ''],
    [shape, 'f16', index ? 'f16' : 'f32', index ? 'f32' : 'f16', ''],
    [shape, 'bf16', 'f32', 'f32', ''],
    [shape, index ? 's8' : 'u8', 's32', 's32', index === 1 ? '' : '.satfinite'],
  ]);

  test.each([
    ...sixteens,
    ['m16n16k8', 'tf32', 'f32', 'f32', ''],
    ...['', '.rz', '.rm', '.rp'].map((rounding) => ['m8n8k4', 'f64', 'f64', 'f64', rounding]),
    ['m8n8k32', 's4', 's32', 's32', '.satfinite'],
    ['m8n8k32', 'u4', 's32', 's32', ''],
    ['m8n8k128', 'b1', 's32', 's32', '.xor.popc'],
    ['m8n8k128', 'b1', 's32', 's32', '.and.popc'],
  ] as [string, Type, Type, Type, string][])(
    "%s of %s, from %s to %s%s, has the GPU's fragments and sums",
    (...form) => {
      const [shape, factor, cType, dType, modifier] = form;
      const [m, n, k] = shape.match(/\d+/g).map(Number);
      const [width, bytes] = factor === 'f64' ? ['b64', 8] : ['b32', 4];
      const registers = (name: string, type: Type, elements: number) =>
        range(type === 'f16' && name < 'c' ? 8 : (elements * BITS[type]) / (256 * bytes)).map(
          (index) => `%${name}${index}`,
        );
      const [a, b] = [registers('a', factor, m * k), registers('b', factor, k * n)];
      const [c, d] = [registers('c', cType, m * n), registers('d', dType, m * n)];
      const types = factor === 'f16' ? `${dType}.${cType}` : `${dType}.${factor}.${factor}.${cType}`;
      const [before, after] = factor === 'b1' ? [modifier, ''] : ['', modifier];
      const stride = BITS[factor] < 8 ? `, ${256 / BITS[factor]}` : ', 32';

      for (const [first, second] of BITS[factor] < 8
        ? [['row', 'col']]
        : [
            ['row', 'col'],
            ['col', 'row'],
          ]) {
        const ptx = `${HEADER}.entry test(.param .u64 input, .param .u64 output) {
        .reg .${width} %a<8>, %b<8>, %c<8>, %d<8>; .reg .b64 from, to; .reg .b32 index;
        ld.param.u64 from, [input]; ld.param.u64 to, [output]; mov.u32 index, %ctaid.x;
        mad.wide.u32 from, index, ${3 * ROOM}, from; mad.wide.u32 to, index, ${3 * ROOM}, to;
        wmma.load.a.sync.aligned.${first}.${shape}.global.${factor} {${a}}, [from]${stride};
        wmma.load.b.sync.aligned.${second}.${shape}.${factor} {${b}}, [from+${ROOM}]${stride};
        wmma.load.c.sync.aligned.${first}.${shape}.${cType} {${c}}, [from+${2 * ROOM}];
        wmma.mma${before}.sync.aligned.${first}.${second}.${shape}.${types}${after} {${d}}, {${a}}, {${b}}, {${c}};
        wmma.store.d.sync.aligned.${second}.${shape}.${dType} [to], {${d}}, 32;
        mov.u32 index, %laneid; mad.wide.u32 to, index, 256, to;
        ${[...a, ...b, ...c, ...d].map((name, index) => `st.${width} [to+${ROOM + bytes * index}], ${name};`).join('')}
      }`;
        const input = new Int32Array((ROUNDS * 3 * ROOM) / 4);
        const random = randomWords(2);
        for (let part = 0; part < 3 * ROUNDS; part++) {
          const words = input.subarray((part * ROOM) / 4, ((part + 1) * ROOM) / 4);
          const round = Math.floor(part / 3);
          // Tiny products show only beside a tiny sum.
          fill(words, part % 3 < 2 ? factor : cType, part % 3 === 2 && round === 2 ? 4 : round, random);
        }
        const output = new Int32Array(input.length);
        rig.run(rig.kernel(ptx), { grid: ROUNDS, block: 32 }, input, output);
        check(`wmma ${form.join(' ')} ${first}`, { inputs: [ptx, input], output });
      }
    },
  );
});

test.each([
  ['floats, clamped', ArrayFormat.FLOAT, 'f32', { addressMode: [1, 1, 1] }],
  ['bytes, with a border', ArrayFormat.UNSIGNED_INT8, 'u32', { addressMode: [3, 3, 3], flags: 1 }],
  ['normalized shorts, wrapped', ArrayFormat.SIGNED_INT16, 'f32', { addressMode: [0, 2, 0], flags: 2 }],
])('tld4 gathers %s', (name, Format, type, description) => {
  const random = randomWords(3);
  const texels = Float32Array.from({ length: 8 * 4 * 4 }, random);
  const hArray = cu.cuArray3DCreate({ Width: 8, Height: 4, Format, NumChannels: 4, Flags: 8 });
  const WidthInBytes =
    32 * { [ArrayFormat.FLOAT]: 4, [ArrayFormat.SIGNED_INT16]: 2, [ArrayFormat.UNSIGNED_INT8]: 1 }[Format];
  const source = { srcMemoryType: MemoryType.HOST, srcHost: texels, srcPitch: WidthInBytes, srcHeight: 4 };
  cu.cuMemcpy3D({ ...source, dstMemoryType: MemoryType.ARRAY, dstArray: hArray, WidthInBytes, Height: 4, Depth: 1 });
  const texture = cu.cuTexObjectCreate({ resType: ResourceType.ARRAY, res: { array: { hArray } } }, description, null);

  const gathers = [...'rgba'].map(
    (channel, index) => `tld4.${channel}.2d.v4.${type}.f32 {%r0, %r1, %r2, %r3}, [%rd0, {%r4, %r5}];
      st.v4.b32 [mine+${16 * index}], {%r0, %r1, %r2, %r3};`,
  );
  const body = `mov.u64 %rd0, ${texture}; mad.wide.u32 mine, tid, 64, data; ld.v2.b32 {%r4, %r5}, [mine]; ${gathers.join('')}`;
  // Many lie within a step of the filter from where the four texels change.
  const coordinate = () => ((random() >>> 0) % 20) / 2 - 1 + (random() % 8) / 1024;
  const input = Float32Array.from({ length: 16 * 256 }, () => coordinate() / (description.flags === 2 ? 4 : 1));
  const output = input.slice();
  rig.run(rig.kernel(entry(body)), { block: 256 }, output);
  check(`tld4 ${name}`, { inputs: [texels, input], output });
});
