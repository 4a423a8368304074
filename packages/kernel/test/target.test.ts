import { Context, DeviceBuffer } from '@cu/context';
import { kernel, target } from '@cu/kernel';
import { libraryKernels, requireTarget } from '@cu/kernel/internal';
import { Module } from '@cu/module';
import { test } from '@cu/test/vitest';
import { errorOf } from '@cu/testing';
import { describe, expect } from 'vitest';
import { archOf, on } from './support/devices.ts';

const headerOf = (ptx) => ptx.split('\n', 2).join(' ');

function wordsFrom(tested) {
  using out = DeviceBuffer.zeros(2, 'uint32');
  tested.launch({ grid: 1, block: 1 }, out);
  return [...out.dataSync()];
}

const reporter = () =>
  kernel('reporter', ['uint32*'], (out) => {
    const { arch, maxSharedBytes } = target();
    out.store(0, [arch, maxSharedBytes]);
  });

describe('a kernel that asks for its target', () => {
  const expectOwnDevice = (tested) => {
    const { device } = Context.current();
    expect(wordsFrom(tested)).toEqual([archOf(device), device.attribute('MAX_SHARED_MEMORY_PER_BLOCK_OPTIN')]);
  };
  const common = reporter();

  test('is told of the device that it runs on', () => expectOwnDevice(common));
  for (const profile of ['sm_75', 'sm_80', 'sm_100']) {
    test(`is told of ${profile} there`, on(profile), () => expectOwnDevice(common));
  }

  test('can be loaded ahead of its launch', async () => {
    const tested = reporter();
    await tested.module.load();
    expectOwnDevice(tested);
  });

  test('keeps its builds in a module that is adopted or linked', () => {
    using adopted = Module.adopt(reporter().module.share());
    expectOwnDevice(adopted.kernel('reporter'));
    using linked = Module.link([reporter().module]);
    expect(linked.images.map(({ architecture }) => architecture)).toContain('sm_120');
  });

  test('is traced for an architecture only when that is first needed', () => {
    const seen = [];
    const tested = kernel('tested', [], () => void seen.push(target().arch));
    expect(seen).toEqual([75]);
    expect(headerOf(tested.ptxFor('sm_120'))).toBe('.version 8.7 .target sm_120');
    tested.ptxFor('sm_120');
    expect(tested.ptxFor('sm_75')).toBe(tested.ptx);
    expect(seen.filter((arch) => arch !== 75)).toEqual([120]);
  });

  test('is never told of an architecture that lacks what it needs', () => {
    const tested = kernel('tested', ['uint32*'], (out) => {
      requireTarget('mma', 'sm_80');
      expect(target().arch).toBeGreaterThanOrEqual(80);
      out.set(0, target().arch);
    });
    expect(headerOf(tested.ptx)).toBe('.version 8.0 .target sm_80');
    expect(errorOf(() => tested.ptxFor('sm_75')).message).toMatch(/needs sm_80.*comes from mma/s);
  });

  test("takes an architecture's own instructions there alone", () => {
    const tested = kernel('tested', [], () => {
      if (target().arch === 90) requireTarget('wgmma', 'sm_90a', '8.3');
    });
    expect(['sm_89', 'sm_90', 'sm_100'].map((name) => headerOf(tested.ptxFor(name)))).toEqual([
      '.version 8.0 .target sm_89',
      '.version 8.3 .target sm_90a',
      '.version 8.6 .target sm_100',
    ]);
  });

  test('is refused once what its function reads has changed', () => {
    let size = 1;
    const tested = kernel('tested', ['uint32*'], (out) => out.set(0, size + target().arch));
    size = 2;
    const error = errorOf(() => tested.ptxFor('sm_90'));
    expect(error.code).toBe('CU_INVALID_TRACE');
    expect(error.message).toContain('no longer gives the code');
  });

  test('can share a module with one that does not', () => {
    const [plain, asking] = libraryKernels([
      ['plain', ['uint32*'], (out) => out.set(0, 7)],
      ['asking', ['uint32*'], (out) => out.set(0, target().arch)],
    ]);
    expect([wordsFrom(plain)[0], wordsFrom(asking)[0]]).toEqual([7, archOf(Context.current().device)]);
  });
});

describe('a kernel that does not ask', () => {
  const needing = (needs) => kernel('needy', ['uint32*'], (out) => out.set(0, 7), { needs });

  test('is traced once, into PTX that every device takes', () => {
    let calls = 0;
    const tested = kernel('tested', ['uint32*'], (out) => out.set(0, ++calls));
    expect(wordsFrom(tested)[0]).toBe(1);
    expect(tested.ptxFor('sm_120')).toBe(tested.ptx);
    expect([calls, headerOf(tested.ptx)]).toEqual([1, '.version 8.0 .target sm_70']);
  });

  test('runs on a later device than it needs', on('sm_90'), () => {
    expect(wordsFrom(needing('sm_80'))[0]).toBe(7);
    expect(wordsFrom(needing('sm_90a'))[0]).toBe(7);
  });

  test('is refused on an older device, with the way out', on('sm_75'), async () => {
    const error = errorOf(() => wordsFrom(needing('sm_80')));
    expect(error.code).toBe('CU_UNSUPPORTED_ARCHITECTURE');
    expect(error.message).toMatch(/needy needs sm_80 .*cannot run on sm_75.*option "needs".*target\(\)\.arch >= 80/s);
    await expect(needing('sm_80').module.load()).rejects.toMatchObject({ code: error.code });
  });

  test('is refused on a later device if it needs one architecture alone', on('sm_100'), () => {
    expect(errorOf(() => wordsFrom(needing('sm_90a'))).message).toMatch(/9\.0 and no other.*sm_100/);
  });

  test('cannot need two architectures that exclude each other', () => {
    const error = errorOf(() => kernel('both', [], () => requireTarget('wgmma', 'sm_90a'), { needs: 'sm_100' }));
    expect(error.message).toMatch(/No device can run both.*sm_100.*wgmma needs sm_90a/);
  });

  test('must name an architecture that exists', () => {
    for (const name of [80, 'sm_81', 'sm_80a', 'sm_080', 'hopper', null]) {
      expect(errorOf(() => needing(name)).code).toBe('CU_INVALID_ARGUMENT');
      expect(errorOf(() => needing('sm_80').ptxFor(name)).message).toContain('sm_75, sm_80');
    }
  });
});
