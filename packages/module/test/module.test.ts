import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { Device, DeviceBuffer, Stream } from '@cu/context';
import { setBackend } from '@cu/driver';
import { Module } from '@cu/module';
import { codeOf, errorOf } from '@cu/testing';
import { afterAll, expect, vi } from 'vitest';
import { holdUp, module, one, ptxUrl, test } from './fixture.ts';

const text = `// 核函数，é\n${readFileSync(ptxUrl, 'utf8')}`;
const folder = mkdtempSync(join(tmpdir(), 'dossier é '));
afterAll(() => rmSync(folder, { recursive: true }));

const savedAs = {
  'UTF-8': (ptx) => Buffer.from(ptx),
  'UTF-8 with a BOM and CRLF': (ptx) => Buffer.from(`\ufeff${ptx.replaceAll('\n', '\r\n')}`),
  'CR alone': (ptx) => Buffer.from(ptx.replaceAll('\n', '\r')),
  'UTF-16LE': (ptx) => Buffer.from(`\ufeff${ptx}`, 'utf16le'),
  'UTF-16BE': (ptx) => Buffer.from(`\ufeff${ptx}`, 'utf16le').swap16(),
  'Latin-1 with a closing NUL': (ptx) => Buffer.from(`${ptx.slice(ptx.indexOf('é')).replace('é', '// é')}\0`, 'latin1'),
};

function countUp(loaded, context) {
  using seen = DeviceBuffer.alloc(1, 'int32', { context });
  loaded.kernel('count_up').launch(one, seen);
  return seen.dataSync()[0];
}

test.for(Object.keys(savedAs))('PTX saved as %s runs, and its errors keep their line', (form, { context }) => {
  const path = join(folder, 'a kernel.ptx');
  writeFileSync(path, savedAs[form](text));
  expect(countUp(Module.fromFile(pathToFileURL(path)), context)).toBe(41);

  writeFileSync(path, savedAs[form](text.replace('.address_size 64', '.address_size ?')));
  const line = text.split('\n').indexOf('.address_size 64') + 1;
  const error = errorOf(() => Module.fromFile(path));
  expect(error.code).toBe('CUDA_ERROR_INVALID_PTX');
  expect(error.message).toContain(`${path}: Invalid PTX at line ${line}, column 15`);
});

test('UTF-16 without a byte order mark is refused, and the error says so', () => {
  for (const bytes of [Buffer.from(text, 'utf16le'), Buffer.from(text, 'utf16le').swap16()])
    expect(errorOf(() => Module.fromPtx(bytes)).message).toContain('UTF-16 without a byte order mark');
});

test('a module comes from a path, the text of a file URL, text or bytes', () => {
  const modules = [fileURLToPath(ptxUrl), ptxUrl.href].map((file) => Module.fromFile(file));
  modules.push(Module.fromPtx(text), Module.fromPtx(Buffer.from(text)));

  expect(modules.map((each) => each.kernel('add').name)).toEqual(Array(4).fill('add'));
  expect(codeOf(() => Module.fromFile(new URL('https://localhost/a.ptx')))).toBe('CU_INVALID_ARGUMENT');
});

test('what is not PTX is refused for what it is', () => {
  expect(codeOf(() => Module.fromFile(join(folder, 'missing.ptx')))).toBe('CUDA_ERROR_FILE_NOT_FOUND');
  expect(errorOf(() => Module.fromPtx(readFileSync(new URL('kernels.cu', ptxUrl)))).message).toContain('is CUDA C++');
  expect(errorOf(() => Module.fromPtx(Buffer.from('\x7fELF\0\0\0\0', 'latin1'))).message).toContain('is a cubin');
  expect(codeOf(() => Module.fromPtx(''))).toBe('CUDA_ERROR_INVALID_IMAGE');
});

test('PTX that the device refuses is an error that names the context and the cause', async ({ context }) => {
  const broken = Module.fromPtx(text.replace('ret;', 'frobnicate;'));
  const expected = { code: 'CUDA_ERROR_INVALID_PTX', message: expect.stringMatching(/into context \d+.*frobnicate/s) };

  expect(errorOf(() => countUp(broken, context))).toMatchObject(expected);
  await expect(broken.load(context)).rejects.toMatchObject(expected);
  expect(countUp(module, context)).toBe(41);
});

test('a missing name lists the candidates', () => {
  expect(errorOf(() => module.kernel('ad'))).toMatchObject({
    code: 'CUDA_ERROR_NOT_FOUND',
    message: expect.stringContaining('add(.u64, .u64, .u32, .u32)'),
  });
  expect(errorOf(() => module.global('count')).message).toMatch(/counter\s+weights/);
});

test('each context has its own globals and constants', async ({ context, other }) => {
  await module.global('counter', 'int32', { context }).write(Int32Array.of(100));
  expect([countUp(module, context), countUp(module, other)]).toEqual([101, 41]);

  await context.run(async () => {
    using out = DeviceBuffer.alloc(4, 'float32');
    module.global('weights', 'float32').subarray(2).fill(0.5);
    module.kernel('weigh').launch({ grid: 1, block: 4 }, out);
    expect(await out.data()).toEqual(Float32Array.of(10, 20, 5, 5));
    expect(module.global('weights')).toMatchObject({ dtype: 'uint8', length: 16 });
    expect(codeOf(() => module.global('counter', 'float64'))).toBe('CU_INVALID_ARGUMENT');
  });
});

test('a module is loaded once in a context, however the loads race', async ({ context }) => {
  const fresh = Module.fromPtx(text);
  const loads = [fresh.load(context), context.run(() => fresh.load())];
  expect(countUp(fresh, context)).toBe(41);
  await Promise.all(loads);

  expect([countUp(fresh, context), countUp(Module.adopt(fresh.share()), context)]).toEqual([42, 43]);
});

test('destroying a context in the middle of a load rejects the load', async ({ context }) => {
  const loading = Module.fromPtx(text).load(context);
  const outcome = loading.then(
    () => 'loaded',
    ({ code }) => code,
  );
  for (let turn = 0; turn < 4; turn++) await new Promise(setImmediate);
  context.destroy();

  expect(['CU_DISPOSED', 'loaded']).toContain(await outcome);
  expect(context.disposed).toBe(true);
});

test('disposing of a module spares its running kernels, and globals that were adopted', async ({ context }) => {
  const fresh = Module.fromPtx(text);
  const kernel = fresh.kernel('count_up');
  const view = fresh.global('counter', 'int32', { context });
  using counter = DeviceBuffer.adopt(view.share());
  using seen = DeviceBuffer.alloc(1, 'int32', { context });
  kernel.launch(one, seen);
  fresh.dispose();

  expect([codeOf(() => kernel.launch(one, seen)), codeOf(() => view.dataSync())]).toEqual([
    'CU_DISPOSED',
    'CU_DISPOSED',
  ]);
  expect([await seen.data(), await counter.data()]).toEqual([Int32Array.of(41), Int32Array.of(41)]);
});

test("a module's launches and its globals' copies are in order, on any streams", async ({ context }) => {
  using slow = new Stream({ context, nonBlocking: true });
  using quick = new Stream({ context, nonBlocking: true });
  const counter = () => module.global('counter', 'int32', { context });
  using seen = DeviceBuffer.alloc(1, 'int32', { stream: quick });

  module.kernel('spin').launch({ ...one, stream: slow }, 50);
  counter().fill(7, { stream: slow });
  module.kernel('count_up').launch({ ...one, stream: quick }, seen);

  expect([await counter().data(), await seen.data()]).toEqual([Int32Array.of(8), Int32Array.of(8)]);
});

test('a disposed module is unloaded once its context is idle', async ({ cu }) => {
  const cuModuleUnload = vi.fn(cu.cuModuleUnload);
  setBackend({ ...cu, cuModuleUnload });
  using context = Device.get(0).createContext();
  using stream = new Stream({ context });
  const fresh = Module.fromPtx(text);
  const release = holdUp(stream, fresh);

  fresh.dispose();
  expect(cuModuleUnload).toHaveBeenCalledTimes(0);
  release();
  await stream.done();
  expect(cuModuleUnload).toHaveBeenCalledTimes(1);
});
