import { ContextFlag, PointerAttribute } from '@cu/driver';
import { functions, inputsOf } from '@cu/driver/internal';
import { onGpu } from '@cu/testing';
import { describe, expect, test } from 'vitest';
import { answer, setStack } from '../rig.mjs';
import { answersByGroup, samples, unsampled } from './samples.mjs';
import { a, answersOf, cu } from './setup.ts';

const allWell = {
  global: 'SUCCESS',
  top: 'SUCCESS',
  current: 'SUCCESS',
  stream: 'SUCCESS',
  streamCopy: 'SUCCESS',
  matched: 'SUCCESS',
  handle: 'SUCCESS',
  address: 'SUCCESS',
};
const onStreams = (code: string) => ({ stream: code, streamCopy: code, matched: code });
const other = cu.cuCtxCreate(0, 0);
const { DEVICE_POINTER } = PointerAttribute;
const destroyDefaultStreams = () => [null, 1, 2].map((stream) => answer(() => cu.cuStreamDestroy(stream)));

/** The answers to calls on things of context A, once `enter` has set up the stack. */
function answersWhen(enter: () => void, stream: number | null) {
  const groups = samples(a, stream);
  enter();
  return answersByGroup(cu, groups);
}

test('every function of the table has a sample call, or tests of its own', () => {
  const sampled = Object.values(samples(a, null)).flatMap(Object.keys);
  expect([...sampled, ...unsampled].sort()).toEqual(Object.keys(functions).sort());
});

test('with its own context current, every call succeeds', () => {
  expect(answersWhen(() => {}, null)).toEqual(allWell);
  expect(answersWhen(() => {}, a.stream())).toEqual(allWell);
});

describe('with no context', () => {
  const refused = { ...allWell, top: 'INVALID_CONTEXT', current: 'INVALID_CONTEXT' };

  test('a call works if a handle or an address gives it one', () => {
    expect(answersWhen(() => setStack(cu), a.stream())).toEqual(refused);
  });

  test('there is no NULL stream', () => {
    expect(answersWhen(() => setStack(cu), null)).toEqual({ ...refused, ...onStreams('INVALID_CONTEXT') });
    expect(destroyDefaultStreams()).toEqual(['INVALID_HANDLE', 'INVALID_CONTEXT', 'INVALID_CONTEXT']);
  });

  test('an address has no device pointer', () => {
    const pointers = [a.ints(1), 4096];
    setStack(cu);
    const answers = pointers.map((pointer) => answer(() => cu.cuPointerGetAttribute(DEVICE_POINTER, pointer)));
    expect(answers).toEqual(['INVALID_CONTEXT', 'INVALID_VALUE']);
  });
});

describe('with another context current', () => {
  test("memory and handles work, on their own context's stream", () => {
    expect(answersWhen(() => setStack(cu, other), a.stream())).toEqual(allWell);
  });

  test("a module's variable can be copied, but not filled or asked about", () => {
    const [counter] = cu.cuModuleGetGlobal(a.module, 'counter');
    setStack(cu, other);
    const answers = [
      () => cu.cuMemcpyDtoH(new Int32Array(1), counter, 4),
      () => cu.cuMemsetD32(counter, 0, 1),
      () => cu.cuPointerGetAttribute(DEVICE_POINTER, counter),
      () => cu.cuMemGetAddressRange(counter),
    ].map(answer);
    expect(answers).toEqual(['SUCCESS', 'INVALID_VALUE', 'INVALID_VALUE', 'NOT_FOUND']);
  });

  test("functions and events are refused by the other context's streams", () => {
    const refused = { ...allWell, matched: 'INVALID_HANDLE' };
    expect(answersWhen(() => setStack(cu, other), null)).toEqual(refused);
    setStack(cu, other);
    const stream = cu.cuStreamCreate(0);
    setStack(cu, a.context);
    expect(answersWhen(() => {}, stream)).toEqual(refused);
  });
});

describe('with a destroyed context current', () => {
  const gone = 'CONTEXT_IS_DESTROYED';
  const refused = { ...allWell, current: gone, streamCopy: gone, address: gone };
  function leaveDestroyed(flags = 0) {
    const context = cu.cuCtxCreate(flags, 0);
    cu.cuCtxPushCurrent(context);
    cu.cuCtxDestroy(context);
  }

  test('copies and frees are refused, even where no context would do', () => {
    expect(answersWhen(leaveDestroyed, a.stream())).toEqual(refused);
  });

  test('so is all use of the NULL stream', () => {
    expect(answersWhen(leaveDestroyed, null)).toEqual({ ...refused, ...onStreams(gone) });
  });

  test('it has no flags, reaches no address, and has no default streams to refuse to destroy', () => {
    const pointer = a.ints(1);
    leaveDestroyed(ContextFlag.SCHED_YIELD);
    expect(cu.cuCtxGetFlags()).toBe(0);
    expect(answer(() => cu.cuPointerGetAttribute(DEVICE_POINTER, pointer))).toBe('INVALID_CONTEXT');
    expect(destroyDefaultStreams()).toEqual(['INVALID_HANDLE', gone, gone]);
  });
});

test('a NULL event, module or function is an invalid handle, and a NULL pool an invalid value', () => {
  const codes = {
    CUevent: 'INVALID_HANDLE',
    CUmodule: 'INVALID_HANDLE',
    CUfunction: 'INVALID_HANDLE',
    CUmemoryPool: 'INVALID_VALUE',
  };
  for (const [name, args] of Object.values(samples(a, null)).flatMap(Object.entries)) {
    for (const [i, { c }] of inputsOf(functions[name]).entries()) {
      const expected = name === 'cuFuncGetParamInfo' && i === 0 ? 'INVALID_VALUE' : codes[c];
      if (expected)
        expect
          .soft(
            answer(() => cu[name](...args.with(i, null))),
            `${name}, ${i}`,
          )
          .toBe(expected);
    }
  }
});

test('before cuInit only the version is answered, though a few calls look for NULL first', async () => {
  const answers = Object.entries(await answersOf('before-init'));
  expect(answers).toHaveLength(Object.keys(functions).length - 1);
  expect(Object.fromEntries(answers.filter(([, code]) => code !== 'NOT_INITIALIZED'))).toEqual({
    cuDriverGetVersion: 'SUCCESS',
    cuCtxDestroy: 'INVALID_VALUE',
    cuFuncGetParamInfo: 'INVALID_VALUE',
    cuStreamDestroy: 'INVALID_HANDLE',
    cuEventDestroy: 'INVALID_HANDLE',
    cuEventQuery: 'INVALID_HANDLE',
    cuEventSynchronize: 'INVALID_HANDLE',
    cuEventElapsedTime: 'INVALID_HANDLE',
    cuFuncGetAttribute: 'INVALID_HANDLE',
    cuLinkAddData: 'INVALID_HANDLE',
    cuLinkComplete: 'INVALID_HANDLE',
    cuLinkDestroy: 'INVALID_HANDLE',
    cuMemAllocManaged: 'INVALID_VALUE',
    cuIpcGetMemHandle: 'INVALID_VALUE',
    cuIpcOpenMemHandle: 'INVALID_VALUE',
    cuIpcGetEventHandle: 'INVALID_VALUE',
    cuGraphDebugDotPrint: 'INVALID_VALUE',
    cuGraphExecKernelNodeSetParams: 'INVALID_VALUE',
    cuGraphNodeSetEnabled: 'INVALID_VALUE',
  });
});

// For each of these the driver reads memory that it has freed. It mostly answers so, but under load it can crash, so they run only
// on the simulator. Pushing a destroyed context is left out: the driver takes it, and then corrupts its heap.
test.skipIf(onGpu).concurrent.each([
  ['launch', /^INVALID_HANDLE$/],
  ['launchUnloaded', /^INVALID_HANDLE$/],
  ['queryEvent', /^CONTEXT_IS_DESTROYED$/],
  ['destroyAgain', /^CONTEXT_IS_DESTROYED$/],
  // Which of the two depends on what else the context held.
  ['destroyStream', /^(INVALID_CONTEXT|CONTEXT_IS_DESTROYED)$/],
  ['unloadModule', /^(INVALID_HANDLE|CONTEXT_IS_DESTROYED)$/],
])('a handle that has ended is refused: %s', async (use, code) => {
  expect(await answersOf('after-destroy', use)).toMatch(code);
});

test.concurrent.each([
  ['wild', 'ILLEGAL_ADDRESS'],
  ['unmapped', 'ILLEGAL_ADDRESS'],
  ['misaligned', 'MISALIGNED_ADDRESS'],
  ['trap', 'LAUNCH_FAILED'],
  ['assert', 'ASSERT'],
])('a fault (%s) fails all work in every context with %s, and contexts can still be destroyed', async (fault, code) => {
  expect(await answersOf('fault', fault)).toEqual({
    synchronize: code,
    fatal: true,
    allocate: code,
    destroy: 'SUCCESS',
    inOther: { ...allWell, ...onStreams(code), current: code, handle: code, address: code },
    destroyOther: 'SUCCESS',
    create: code,
    retain: code,
  });
});
