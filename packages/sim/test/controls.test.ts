import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ArrayFormat, DeviceAttribute, FunctionAttribute } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import { runProgram } from '@cu/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { machine } from './machine.ts';
import { answer, errorOf, locationOf, poolOn, ptx, Rig, sharedInts } from './rig.mjs';
import { onThread } from './thread.mjs';

/** The text of the line that a site points to. */
function lineAt(site: string): string {
  const [, path, line] = /^(.*):(\d+):\d+$/.exec(site);
  return readFileSync(path, 'utf8').split('\n')[line - 1].trim();
}

function newFolder(): string {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'cu (a folder) ')));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

describe('profiles', () => {
  const devices = ['sm_75', 'sm_80', 'sm_90', 'sm_100'];

  test('each device takes PTX up to its own architecture', () => {
    const { cu } = machine({ devices });
    const loads = (target) =>
      answer(() => cu.cuModuleLoadData(Buffer.from(`.version 8.8\n.target ${target}\n.address_size 64\n`)));
    const taken = devices.map((_, device) => {
      cu.cuCtxCreate(0, device);
      return [...devices, 'sm_90a'].filter((target) => loads(target) === 'SUCCESS').join(' ');
    });
    expect(taken).toEqual(['sm_75', 'sm_75 sm_80', 'sm_75 sm_80 sm_90 sm_90a', 'sm_75 sm_80 sm_90 sm_100']);
  });

  // From the CUDA programming guide's table of compute capabilities.
  test.each([
    ['sm_75', 64, 16, 1],
    ['sm_80', 163, 32, 2],
    ['sm_90', 227, 32, 2],
    ['sm_100', 227, 32, 2],
  ])(
    '%s gives a block %d KiB of shared memory, and holds %d small blocks or %d large',
    (profile, kib, small, large) => {
      const { cu } = machine({ devices: ['sm_90', profile] });
      const { nothing } = new Rig(cu, { device: 1 }).kernels;
      const ask = (bytes) =>
        answer(() => cu.cuFuncSetAttribute(nothing, FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes));
      expect([ask(kib * 1024), ask(kib * 1024 + 1)]).toEqual(['SUCCESS', 'INVALID_VALUE']);
      const blocks = [32, 1024].map((threads) => cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(nothing, threads, 0));
      expect(blocks).toEqual([small, large]);
    },
  );

  test('a device can lack pools and peers', () => {
    const { cu, a } = machine({ devices: ['sm_90', { memoryPools: false, peerAccess: false }, {}] });
    cu.cuCtxCreate(0, 1);
    expect(cu.cuDeviceGetAttribute(DeviceAttribute.MEMORY_POOLS_SUPPORTED, 1)).toBe(0);
    expect([1, 2].map((peer) => cu.cuDeviceCanAccessPeer(0, peer))).toEqual([false, true]);
    const calls = [
      () => cu.cuMemPoolCreate(poolOn(1)),
      () => cu.cuMemAllocAsync(4, null),
      () => cu.cuCtxEnablePeerAccess(a.context, 0),
      () => cu.cuMemPoolSetAccess(cu.cuMemPoolCreate(poolOn(0)), [{ location: locationOf(1), flags: 3 }], 1),
    ];
    expect(calls.map(answer)).toEqual(['NOT_SUPPORTED', 'NOT_SUPPORTED', 'PEER_ACCESS_UNSUPPORTED', 'INVALID_DEVICE']);
  });
});

describe('injected faults', () => {
  const code = 'CUDA_ERROR_UNKNOWN';

  test('the nth call fails, counted over all threads, and has no effect', async () => {
    const { cu, a } = machine();
    const pointer = a.ints(1);
    const fill = (value) => answer(() => cu.cuMemsetD32(pointer, value, 1));
    cu.fail('cuMemsetD32', { code, nth: 2, times: 2 });
    await onThread(
      (cu, { setStack }, { context, pointer }) => {
        setStack(cu, context);
        cu.cuMemsetD32(pointer, 1, 1);
      },
      { context: a.context, pointer },
    );
    expect([fill(2), fill(3), a.read(pointer), fill(4), a.read(pointer)]).toEqual([
      'UNKNOWN',
      'UNKNOWN',
      [1],
      'SUCCESS',
      [4],
    ]);
  });

  test('a call that leaves the event loop free counts once, as itself', async () => {
    const { cu, a } = machine();
    cu.fail('cuCtxSetCurrent', { code });
    cu.fail('cuModuleLoadData', { code, nth: 2 });
    await cu[internals].callAsync(a.context, 'cuModuleLoadData', ptx);
    await expect(cu[internals].callAsync(a.context, 'cuModuleLoadData', ptx)).rejects.toMatchObject({ code });
  });

  test('a fatal code ends all work, for good', () => {
    const { cu, a } = machine();
    cu.fail('cuLaunchKernel', { code: 'CUDA_ERROR_ECC_UNCORRECTABLE' });
    expect(errorOf(() => a.launch('nothing', {}))).toMatchObject({ fatal: true });
    cu.restore();
    expect(answer(() => cu.cuMemAlloc(4))).toBe('ECC_UNCORRECTABLE');
  });

  test('one device runs out of memory, until it is restored', () => {
    const { cu, a } = machine({ devices: 2 });
    cu.cuCtxCreate(0, 1);
    const [free] = cu.cuMemGetInfo();
    cu.occupyMemory({ device: 1, leaveBytes: 1024 });
    const allocate = () => answer(() => cu.cuMemAlloc(1024));
    expect([allocate(), allocate(), a.inside(allocate)]).toEqual(['SUCCESS', 'OUT_OF_MEMORY', 'SUCCESS']);
    cu.restore();
    expect(cu.cuMemGetInfo()[0]).toBe(free - 1024);
  });

  test.each([
    ['fail', ['cuMemAlloc_v2', { code }], 'without "_v2"'],
    ['fail', ['toString', { code }], 'a method of Backend'],
    ['fail', ['cuInit'], 'needs options such as'],
    ['fail', ['cuInit', { code: 'OUT_OF_MEMORY' }], "one of the driver's errors"],
    ['fail', ['cuInit', { code, nth: 0 }], '"nth"'],
    ['fail', ['cuInit', { code, times: 1.5 }], '"times"'],
    ['occupyMemory', [{ device: 1 }], 'from 0 to 0'],
    ['occupyMemory', [{ leave: 1 }], 'no option "leave"'],
  ])('%s refuses %j', (method, args, message) => {
    expect(() => machine().cu[method](...args)).toThrow(message);
  });
});

describe('allocations', () => {
  test('are listed with the lines that made them, until they are freed', () => {
    const { cu } = machine();
    const made = () => cu.allocations().filter(({ kind }) => kind !== 'variable');
    expect(lineAt(cu.allocations()[0].site)).toContain('cuModuleLoadData');
    const host = sharedInts(3);
    const plain = cu.cuMemAlloc(1);
    const pooled = cu.cuMemAllocAsync(2, null);
    const managed = cu.cuMemAllocManaged(3, 1);
    const array = cu.cuArray3DCreate({ Width: 2, Format: ArrayFormat.FLOAT, NumChannels: 1 });
    cu.cuMemHostRegister(host, 12, 0);
    const listed = made().sort((a, b) => a.byteLength - b.byteLength);
    expect(listed.map(({ kind, byteLength, site }) => [kind, byteLength, /cu\.(\w+)/.exec(lineAt(site))[1]])).toEqual([
      ['device', 1, 'cuMemAlloc'],
      ['device', 2, 'cuMemAllocAsync'],
      ['managed', 3, 'cuMemAllocManaged'],
      ['array', 8, 'cuArray3DCreate'],
      ['pinned', 12, 'cuMemHostRegister'],
    ]);

    for (const pointer of [plain, managed]) cu.cuMemFree(pointer);
    cu.cuArrayDestroy(array);
    cu.cuMemHostUnregister(host);
    cu.cuMemFreeAsync(pooled, null);
    expect(made()).toEqual([]);
    cu.dispose();
    expect(answer(() => cu.allocations())).toBe('CU_SIM_ENDED');
  });

  test('have no site with checks off', () => {
    expect(machine({ checks: false }).cu.allocations()[0]).toMatchObject({ kind: 'variable', site: undefined });
  });

  test('a finding says where its memory was made and freed', () => {
    const { cu, a } = machine();
    const pointer = cu.cuMemAlloc(4);
    cu.cuMemFree(pointer);
    a.launch('store', {}, pointer, 1);
    const { message } = errorOf(() => cu.cuCtxSynchronize());
    const sites = [...message.matchAll(/(?:made|freed) on the main thread at (.*?:\d+:\d+)/g)].map(([, site]) =>
      lineAt(site),
    );
    expect(sites).toEqual(['const pointer = cu.cuMemAlloc(4);', 'cu.cuMemFree(pointer);']);
  });

  test("a site follows Node's source maps", async () => {
    const folder = newFolder();
    // The one segment maps all of the first line to line 42, column 1.
    const map = { version: 3, sources: ['app.ts'], names: [], mappings: 'AAyCA' };
    const program = `import { simulator } from '${new URL('../dist/index.js', import.meta.url)}'; const cu = simulator();\
      cu.cuInit(0); cu.cuCtxCreate(0, 0); cu.cuMemAlloc(1); console.log(cu.allocations()[0].site);
      //# sourceMappingURL=app.map`;
    writeFileSync(join(folder, 'app.map'), JSON.stringify(map));
    writeFileSync(join(folder, 'app.mjs'), program);
    const env = { NODE_OPTIONS: '--enable-source-maps' };
    const { stdout } = await runProgram(join(folder, 'app.mjs'), { simulated: false, env });
    expect(stdout.trim()).toBe(`${join(folder, 'app.ts')}:42:1`);
  });
});

describe('a trace', () => {
  test('is kept only if it is asked for', () => {
    expect(() => machine().cu.trace()).toThrow('`trace: true`');
  });

  test('is written at exit to CU_SIM_TRACE, with the work that was still queued', async () => {
    const folder = newFolder();
    const program = `import { backend } from '${new URL('../../driver/dist/index.js', import.meta.url)}';
      import { Rig } from '${new URL('rig.mjs', import.meta.url)}';
      new Rig(backend()).launch('nothing', {});`;
    writeFileSync(join(folder, 'app.mjs'), program);
    await runProgram(join(folder, 'app.mjs'), { simulated: true, env: { CU_SIM_TRACE: join(folder, 'trace.json') } });
    const { traceEvents } = JSON.parse(readFileSync(join(folder, 'trace.json'), 'utf8'));
    expect(traceEvents.filter(({ ph }) => ph === 'X')).toMatchObject([{ name: 'nothing', cat: 'launch' }]);
  });
});
