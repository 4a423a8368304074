import { readFileSync } from 'node:fs';
import { Device, DeviceBuffer } from '@cu/context';
import { backend, CudaError, DeviceAttribute, setBackend } from '@cu/driver';
import { Module } from '@cu/module';
import { codeOf, errorOf, onGpu } from '@cu/testing';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { one, ptxUrl, sharedContext } from './fixture.ts';

const context = sharedContext();
const urlOf = (file) => new URL(`binaries/${file}`, import.meta.url);
const bytesOf = (file) => readFileSync(urlOf(file));
const fatbins = ['plain.fatbin', 'lz4.fatbin', 'zstd.fatbin'];
const files = ['sm_80.cubin', 'sm_90.cubin', ...fatbins];
const ptx = readFileSync(ptxUrl, 'utf8');

/** The architecture that `built_for` was compiled for, after a check that its arguments arrived. */
function builtFor(module) {
  using out = DeviceBuffer.alloc(2, 'int32', { context: context() });
  module.kernel('built_for').launch(
    one,
    out,
    Int32Array.from({ length: 16 }, (_, i) => i),
    100,
  );
  const [architecture, sum] = out.dataSync();
  expect(sum).toBe(15 + 100 + 40);
  return architecture;
}

/** A context on the simulator with some of its driver's answers replaced. */
function contextWith(replace) {
  const cu = backend();
  setBackend({ ...cu, ...replace(cu) });
  const made = Device.get(0).createContext();
  onTestFinished(() => {
    made.destroy();
    setBackend(cu);
  });
  return made;
}

const isHopper = () => onGpu && context().device.computeCapability.major === 9;

test.for(files)('%s gives its kernels and their layouts', (file) => {
  const { kernels } = Module.fromFile(urlOf(file));
  const { params } = kernels.find(({ name }) => name === 'scale');

  expect(kernels.map(({ name }) => name).sort()).toEqual(['built_for', 'scale']);
  expect(kernels.find(({ name }) => name === 'built_for').signature).toEqual(['int*', 'struct Wide', 'int']);
  expect(params.flatMap(({ offset, size }) => [offset, size])).toEqual([0, 8, 8, 4, 12, 4]);
});

test.for(fatbins)('%s runs its cubin where a device takes it, and else its PTX', async (file, { skip }) => {
  skip(onGpu && !isHopper(), 'the expected image is that of an H100');
  const [loaded, lazy] = [0, 1].map(() => Module.fromFile(urlOf(file)));
  await loaded.load(context());

  expect([loaded, lazy, Module.adopt(lazy.share())].map(builtFor)).toEqual(Array(3).fill(onGpu ? 90 : 75));
  expect(await lazy.global('ns::weights', 'float32', { context: context() }).data()).toEqual(
    Float32Array.of(1, 2, 3, 4),
  );
});

test('of several cubins, a device runs its own, with declared types', ({ skip }) => {
  skip(!isHopper(), 'needs a GPU that runs sm_90');
  const module = Module.fromFile([urlOf('sm_80.cubin'), urlOf('sm_90.cubin')]);
  using data = DeviceBuffer.from(Float32Array.of(1, 1, 1), { context: context() });
  module.kernel('scale', ['float*', 'float', 'int']).launch({ grid: 1, block: 3 }, data, 2, 2);
  module.kernel('scale').launch(one, data, Float32Array.of(10), Int32Array.of(1));

  expect([builtFor(module), ...data.dataSync()]).toEqual([90, 20, 4, 1]);
});

test("a cubin's variables are listed demangled, and its untyped bytes take no number", () => {
  const module = Module.fromFile(urlOf('sm_90.cubin'));
  const scale = module.kernel('scale');

  expect(errorOf(() => module.global('weight')).message).toMatch(/ns::weights\s+counter$/);
  expect(errorOf(() => scale.launch(one, null, 2, 2)).message).toMatch(/argument 2.*is 4 bytes.*Declare it/s);
  expect(errorOf(() => scale.launch(one, 2, 2, 2)).message).toMatch(/argument 1.*is 8 bytes.*Declare it/s);
  expect(errorOf(() => module.kernel('scale', ['float*', 'double', 'int'])).message).toContain(
    'double, and is 4 bytes',
  );
});

test.skipIf(onGpu).for([
  [70, ['PTX']],
  [75, ['PTX']],
  [86, ['sm_80', 'PTX']],
  [90, ['sm_90a', 'sm_90', 'PTX']],
  [103, ['sm_100', 'PTX']],
  [120, ['PTX']],
])('a device of capability %i is offered %j', ([capability, expected]) => {
  const offered = [];
  const answers = {
    [DeviceAttribute.COMPUTE_CAPABILITY_MAJOR]: Math.floor(capability / 10),
    [DeviceAttribute.COMPUTE_CAPABILITY_MINOR]: capability % 10,
  };
  const context = contextWith((cu) => ({
    cuDeviceGetAttribute: (attribute, device) => answers[attribute] ?? cu.cuDeviceGetAttribute(attribute, device),
    cuModuleLoadData(image) {
      // ptxas leaves its command line in a note.
      offered.push(/-arch (sm_\w+)/.exec(Buffer.from(image).toString('latin1'))?.[1] ?? 'PTX');
      return cu.cuModuleLoadData(image);
    },
  }));

  expect(Module.fromFile(urlOf('zstd.fatbin')).global('counter', 'int32', { context }).dataSync()[0]).toBe(40);
  expect(offered).toEqual(expected);
});

test.skipIf(onGpu)('arguments are packed as the loaded cubin has them, for every holder', () => {
  const launched = [];
  const stand = Buffer.from(ptx.replaceAll('_Z7mangledPi', '_Z9built_forPi4Widei'));
  const context = contextWith((cu) => ({
    cuModuleLoadData: () => cu.cuModuleLoadData(stand),
    cuLaunchKernel: (...args) => launched.push([...new Int32Array(args.at(-1).slice().buffer)]),
  }));
  const module = Module.fromFile(urlOf('plain.fatbin'));
  for (const holder of [Module.adopt(module.share()), module]) {
    holder.kernel('built_for').launch({ ...one, context }, null, new Int32Array(16).fill(7), 9);
  }

  // Parameters start at byte 0x210 of sm_90's constant bank, so the next multiple of 64 is 48 bytes in.
  expect(launched).toEqual(Array(2).fill([...Array(12).fill(0), ...Array(16).fill(7), 9]));
});

test('a cubin for another architecture is an error with both', async ({ skip }) => {
  const { major, minor } = context().device.computeCapability;
  skip(major === 8, 'this device runs sm_80');

  await expect(Module.fromFile(urlOf('sm_80.cubin')).load(context())).rejects.toMatchObject({
    code: 'CUDA_ERROR_NO_BINARY_FOR_GPU',
    message: expect.stringMatching(
      new RegExp(`is sm_${major}${minor}, .* cubin for sm_80.*-arch=sm_${major}${minor}`, 's'),
    ),
  });
});

test('PTX from a toolkit newer than the driver runs, unless it needs what is new', async () => {
  const newer = `// .version 1.0\n${ptx.replace(/^\.version .*/m, '.version 99.0')}`;
  const [loaded, lazy] = [0, 1].map(() => Module.fromPtx(newer));
  await loaded.load(context());
  for (const module of [loaded, lazy])
    expect(module.global('counter', 'int32', { context: context() }).dataSync()[0]).toBe(40);

  await expect(Module.fromPtx(newer.replace('ret;', 'frobnicate;')).load(context())).rejects.toMatchObject({
    code: 'CUDA_ERROR_UNSUPPORTED_PTX_VERSION',
    message: expect.stringMatching(/\.version 99\.0, and the driver \(CUDA \d+\.\d\) takes up to \d+\.\d.*frobnicate/s),
  });
});

test.skipIf(onGpu)('an error that is not about the image ends the search', () => {
  const context = contextWith(() => ({
    cuModuleLoadData() {
      throw new CudaError('CUDA_ERROR_OUT_OF_MEMORY', 'Full.');
    },
  }));

  expect(errorOf(() => Module.fromFile(urlOf('zstd.fatbin')).global('counter', 'int32', { context }))).toMatchObject({
    code: 'CUDA_ERROR_OUT_OF_MEMORY',
    message: expect.not.stringContaining('PTX'),
  });
});

test('images of different code are refused where they differ', () => {
  const build = (target, kernels) => Buffer.from(`.version 8.0\n.target ${target}\n.address_size 64\n${kernels}`);
  const module = Module.fromImages([
    build('sm_70', '.entry f(.param .f32 x) { ret; } .entry g() { ret; }'),
    build('sm_75', '.entry f(.param .u32 x) { ret; }'),
  ]);
  const options = { ...one, context: context() };

  expect(module.images).toEqual(['sm_70', 'sm_75'].map((architecture) => ({ kind: 'ptx', architecture })));
  expect(errorOf(() => module.kernel('f').launch(options, 1)).message).toContain('has other parameters for f');
  expect(errorOf(() => module.kernel('g').launch(options)).message).toContain('has no kernel g');
});

test.for(files)('%s, cut short anywhere, is refused when it is read', (file) => {
  const bytes = bytesOf(file);
  fc.assert(
    fc.property(fc.nat(bytes.length - 1), (length) => {
      expect(codeOf(() => Module.fromImages([bytes.subarray(0, length)]))).toBe('CUDA_ERROR_INVALID_IMAGE');
    }),
    { seed: 3, numRuns: 100 },
  );
});

test.for(files)('random bytes after the start of %s are refused', (file) => {
  fc.assert(
    fc.property(
      fc.integer({ min: 4, max: 80 }),
      fc.uint8Array({ minLength: 64, maxLength: 8000, size: 'max' }),
      (kept, noise) => {
        const bytes = Buffer.concat([bytesOf(file).subarray(0, kept), noise]);
        expect(codeOf(() => Module.fromImages([bytes]))).toBe('CUDA_ERROR_INVALID_IMAGE');
      },
    ),
    { seed: 3, numRuns: 30 },
  );
});

test.for(files)('%s with changed bytes is refused, or has layouts that make sense', (file) => {
  const { length } = bytesOf(file);
  const edits = fc.array(fc.tuple(fc.noBias(fc.nat(length - 1)), fc.nat(255)), { minLength: 1, maxLength: 8 });
  fc.assert(
    fc.property(edits, (changes) => {
      const bytes = bytesOf(file);
      for (const [at, value] of changes) bytes[at] = value;
      let kernels = [];
      try {
        kernels = Module.fromImages([bytes]).kernels;
      } catch (error) {
        expect(error.code).toMatch(/^CUDA_ERROR_INVALID_(IMAGE|PTX)$/);
      }
      for (const { offset, size } of kernels.flatMap(({ params }) => params))
        expect(offset + size).toBeLessThan(2 ** 15);
    }),
    { seed: 3, numRuns: 150 },
  );
});

test('sizes and nesting over the limits are refused at once', () => {
  const boastful = bytesOf('zstd.fatbin');
  boastful.writeBigUInt64LE(2n ** 40n, 16 + 56);
  const entries = Buffer.concat(Array(200).fill(bytesOf('lz4.fatbin').subarray(16)));
  const crowded = Buffer.concat([bytesOf('lz4.fatbin').subarray(0, 16), entries]);
  crowded.writeUInt32LE(entries.length, 8);
  const braces = `.version 8.0\n.target sm_75\n.entry f() ${'{'.repeat(100e6)}`;

  expect(errorOf(() => Module.fromImages([boastful])).message).toContain('limit of 256 MiB');
  expect(errorOf(() => Module.fromImages([crowded])).message).toContain('limit of 256 entries');
  expect(errorOf(() => Module.fromPtx(braces)).message).toContain('limit of 64 MiB');
});

test('PTX that is nested 10,000 deep is refused, and a long sum is not', () => {
  const start = '.version 8.0\n.target sm_75\n.address_size 64\n';
  const storing = (value) =>
    `${start}.entry f(.param .u64 p) { .reg .b64 a; ld.param.u64 a, [p]; st.u32 [a], ${value}; ret; }`;
  const calling = (callee) =>
    start + Array.from({ length: 10_000 }, (_, i) => `.func f${i}() { { call f${callee(i)}; } }`).join('\n');
  using out = DeviceBuffer.zeros(1, 'int32', { context: context() });
  Module.fromPtx(storing(`0${'+1'.repeat(10_000)}`))
    .kernel('f')
    .launch(one, out);

  expect([out.dataSync()[0], Module.fromPtx(calling(() => 0)).kernels]).toEqual([10_000, []]);
  expect(errorOf(() => Module.fromPtx(calling((i) => Math.max(0, i - 1)))).message).toContain(
    'limit of 4096 functions',
  );
  for (const deep of [`${'('.repeat(10_000)}1`, `${'~'.repeat(10_000)}1`, `1; ${'{'.repeat(10_000)}`])
    expect(errorOf(() => Module.fromPtx(storing(deep))).message).toContain('256');
});

test('what is no image is refused for what it is', () => {
  const forHost = bytesOf('sm_90.cubin');
  forHost.writeUInt16LE(62, 18);

  expect(errorOf(() => Module.fromImages([bytesOf('sm_80.cubin'), forHost])).message).toMatch(/image 2 .*for the host/);
  for (const images of [[], [ptx], bytesOf('sm_90.cubin')])
    expect(codeOf(() => Module.fromImages(images))).toBe('CU_INVALID_ARGUMENT');
  expect(codeOf(() => Module.fromImages([Buffer.from(ptx)], { mangled: { add: 1 } }))).toBe('CU_INVALID_ARGUMENT');
});
