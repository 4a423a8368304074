import { describe, expect, test } from 'vitest';
import { machine, seeds } from './machine.ts';
import { answer, errorOf, Rig } from './rig.mjs';

describe('out of bounds', () => {
  test.each(seeds)('names the kernel, the thread and the allocation, and spares the neighbour (seed %i)', (seed) => {
    const { cu, a } = machine({ seed });
    const [pointer, neighbour] = [a.ints(255), a.ints(255)];
    a.launch('store', { grid: 2, block: 128 }, pointer, 1);
    const error = errorOf(() => cu.cuCtxSynchronize());
    expect(error).toMatchObject({ code: 'CU_SIM_OUT_OF_BOUNDS', fatal: false });
    expect(error.message).toContain('Thread (127, 0, 0) of block (1, 0, 0) of store');
    expect(error.message).toContain(`4 bytes past the end of the 1020-byte allocation at 0x${pointer.toString(16)}`);
    expect([a.read(pointer + 1016), a.read(neighbour)]).toEqual([[1], [0]]);
  });

  test('is seen by one byte, before the start, and in variables and host memory', () => {
    const { cu, a } = machine();
    const cases = [
      [cu.cuMemAlloc(3), /1 byte past the end of the 3-byte allocation/],
      [cu.cuMemAlloc(4096) - 4, /4 bytes before the start of the 4096-byte allocation/],
      [cu.cuMemAlloc(4096) - 4, /4 bytes before the start of the 4096-byte allocation/],
      [cu.cuModuleGetGlobal(a.module, 'counter')[0] + 4, /past the end of the 4-byte variable counter/],
      [a.pinned(1).pointer + 4, /past the end of the 4-byte registered host memory/],
    ];
    for (const [address, message] of cases) {
      a.launch('copy', {}, a.ints(1), address);
      expect(errorOf(() => cu.cuCtxSynchronize()).message).toMatch(message);
    }
  });

  test('far from any allocation is the fault that it would be on a GPU', () => {
    const { cu, a } = machine();
    a.launch('store', {}, a.ints(1) + 2 ** 30, 1);
    expect(errorOf(() => cu.cuCtxSynchronize()).message).toMatch(/of store, .* near no allocation/);
    expect(answer(() => cu.cuMemAlloc(4))).toBe('ILLEGAL_ADDRESS');
  });
});

describe('use after free', () => {
  test.each(seeds)(
    'is found for a kernel that comes after the free, even if the address is reused (seed %i)',
    (seed) => {
      const { cu, a } = machine({ seed });
      const stream = a.stream();
      const pointer = cu.cuMemAllocAsync(4, stream);
      cu.cuMemFreeAsync(pointer, stream);
      a.launch('store', { stream }, pointer, 1);
      expect(cu.cuMemAllocAsync(4, stream)).toBe(pointer);
      const { code, message } = errorOf(() => cu.cuStreamSynchronize(stream));
      expect(code).toBe('CU_SIM_USE_AFTER_FREE');
      expect(message).toMatch(/4-byte pool allocation .* freed on the main thread/);
    },
  );

  test("says where the memory's context was destroyed", () => {
    const { cu, a } = machine();
    const doomed = cu.cuCtxCreate(0, 0);
    const pointer = cu.cuMemAlloc(4);
    cu.cuCtxDestroy(doomed);
    a.launch('store', {}, pointer, 1);
    const { message } = errorOf(() => cu.cuCtxSynchronize());
    expect(message).toMatch(/freed on the main thread at .*findings\.test\.ts:\d+/);
  });

  test('is found for a context that is pushed after its end', () => {
    const { cu, a } = machine();
    cu.cuCtxDestroy(a.context);
    cu.cuCtxPushCurrent(a.context);
    expect(answer(() => cu.cuMemAlloc(4))).toBe('CONTEXT_IS_DESTROYED');
    expect(answer(() => cu.cuCtxPopCurrent())).toBe('CU_SIM_USE_AFTER_FREE');
    expect(cu.cuCtxGetCurrent()).toBeNull();
  });
});

test("another context's memory on the same device is a finding", () => {
  const { cu, a } = machine();
  const pointers = [a.ints(1), cu.cuMemAllocAsync(4, null)];
  const b = new Rig(cu);
  function storeFromB(pointer: number) {
    b.launch('store', {}, pointer, 1);
    return errorOf(() => cu.cuCtxSynchronize());
  }
  for (const { code, message } of pointers.map(storeFromB)) {
    expect(code).toBe('CU_SIM_WRONG_CONTEXT');
    expect(message).toMatch(/of store.* in context 1 .*ran in context 2/s);
  }
});

describe('a finding is thrown', () => {
  /** A machine with a bad launch queued on `stream`. */
  function withBug(seed = 0) {
    const { cu, a } = machine({ seed });
    const [stream, pointer] = [a.stream(), a.ints(1)];
    a.launch('store', { stream, block: 2 }, pointer, 1);
    return { cu, a, stream, pointer };
  }

  test.each(
    Object.entries({
      'a wait for the stream': ({ cu, stream }) => cu.cuStreamSynchronize(stream),
      'a wait for a later event': ({ cu, a, stream }) => cu.cuEventSynchronize(a.mark(stream)),
      'a copy that comes after it': ({ a, pointer }) => a.read(pointer),
      'a free that waits for it': ({ cu, pointer }) => cu.cuMemFree(pointer),
      'the query that finds it done'({ cu, stream }) {
        while (!cu.cuStreamQuery(stream));
      },
      'a wait for a stream that waited for it'({ cu, a, stream }) {
        const other = a.stream(1);
        cu.cuStreamWaitEvent(other, a.mark(stream), 0);
        cu.cuStreamSynchronize(other);
      },
      'a wait for the context, after the stream is gone'({ cu, stream }) {
        cu.cuStreamDestroy(stream);
        cu.cuCtxSynchronize();
      },
    }),
  )('once, by %s', (_, wait) => {
    const bug = withBug();
    expect(answer(() => wait(bug))).toBe('CU_SIM_OUT_OF_BOUNDS');
    expect(answer(() => bug.cu.cuCtxSynchronize())).toBe('SUCCESS');
  });

  test.each(seeds)('not by a wait for unrelated work, even if that ran it (seed %i)', (seed) => {
    const { cu, a, stream } = withBug(seed);
    const other = a.stream();
    for (let i = 0; i < 10; i++) a.launch('nothing', { stream: other });
    expect([other, stream].map((each) => answer(() => cu.cuStreamSynchronize(each)))).toEqual([
      'SUCCESS',
      'CU_SIM_OUT_OF_BOUNDS',
    ]);
  });

  test('with the others that the same wait covers', () => {
    const { cu, a, stream, pointer } = withBug();
    for (let i = 0; i < 4; i++) a.launch('store', { stream }, pointer + 4, 1);
    expect(errorOf(() => cu.cuCtxSynchronize()).message).toMatch(/Also CU_SIM_OUT_OF_BOUNDS.*And 2 more/s);
    expect(answer(() => cu.cuCtxSynchronize())).toBe('SUCCESS');
  });

  test('by cuCtxDestroy, which destroys the context all the same', () => {
    const { cu, a } = withBug();
    expect([1, 2].map(() => answer(() => cu.cuCtxDestroy(a.context)))).toEqual([
      'CU_SIM_OUT_OF_BOUNDS',
      'CONTEXT_IS_DESTROYED',
    ]);
  });

  test('by dispose, if nothing waited', () => {
    const { cu } = withBug();
    expect([1, 2].map(() => answer(() => cu.dispose()))).toEqual(['CU_SIM_OUT_OF_BOUNDS', 'SUCCESS']);
  });
});
