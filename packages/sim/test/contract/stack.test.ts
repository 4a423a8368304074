import { describe, expect, test } from 'vitest';
import { answer, setStack } from '../rig.mjs';
import { onThread } from '../thread.mjs';
import { a, cu } from './setup.ts';

const [A, B] = [a.context, cu.cuCtxCreate(0, 0)];
const allocate = () => answer(() => cu.cuMemAlloc(4));

/** Pops all of the stack, and returns it bottom first. */
function drain(): number[] {
  const stack = [];
  for (let top = cu.cuCtxGetCurrent(); top !== null; top = cu.cuCtxGetCurrent()) {
    expect(cu.cuCtxPopCurrent()).toBe(top);
    stack.unshift(top);
  }
  return stack;
}

test('a new context is pushed, and destroying the top pops it', () => {
  const made = cu.cuCtxCreate(0, 0);
  expect(cu.cuCtxGetCurrent()).toBe(made);
  cu.cuCtxDestroy(made);
  expect(allocate()).toBe('SUCCESS');
  expect(drain()).toEqual([A]);
});

test('a context may be on the stack many times', () => {
  for (const context of [A, B, A]) cu.cuCtxPushCurrent(context);
  expect(drain()).toEqual([A, A, B, A]);
});

test('an empty stack cannot be popped, and NULL can be neither pushed nor destroyed', () => {
  setStack(cu);
  expect(answer(() => cu.cuCtxPopCurrent())).toBe('INVALID_CONTEXT');
  expect(answer(() => cu.cuCtxPushCurrent(null))).toBe('INVALID_VALUE');
  expect(answer(() => cu.cuCtxDestroy(null))).toBe('INVALID_VALUE');
});

test.each([
  ['replaces the top', [A, B], A, [A, A]],
  ['changes nothing if that is the top', [A, B], B, [A, B]],
  ['pushes on an empty stack', [], A, [A]],
  ['pops if given NULL', [A, B], null, [A]],
  ['takes NULL on an empty stack', [], null, []],
])('cuCtxSetCurrent %s', (_, before, context, after) => {
  setStack(cu, ...before);
  cu.cuCtxSetCurrent(context);
  expect(drain()).toEqual(after);
});

test('a context destroyed below the top stays on the stack until it is popped', () => {
  const doomed = cu.cuCtxCreate(0, 0);
  cu.cuCtxPushCurrent(B);
  cu.cuCtxDestroy(doomed);
  expect(allocate()).toBe('SUCCESS');
  expect(cu.cuCtxPopCurrent()).toBe(B);
  expect(allocate()).toBe('CONTEXT_IS_DESTROYED');
  expect(answer(() => cu.cuCtxDestroy(doomed))).toBe('CONTEXT_IS_DESTROYED');
  expect(drain()).toEqual([A, doomed]);
});

test('destroying pops only one entry, and the handle is not reused while another is left', () => {
  const doomed = cu.cuCtxCreate(0, 0);
  cu.cuCtxPushCurrent(doomed);
  cu.cuCtxDestroy(doomed);
  const next = cu.cuCtxCreate(0, 0);
  expect(next).not.toBe(doomed);
  cu.cuCtxDestroy(next);
  expect(drain()).toEqual([A, doomed]);
});

describe('each thread has a stack of its own', () => {
  test("a new thread has no context, and can push another thread's", async () => {
    const answers = await onThread((cu, { answer }, context) => {
      const before = [cu.cuCtxGetCurrent(), answer(() => cu.cuMemAlloc(4))];
      cu.cuCtxPushCurrent(context);
      return [...before, answer(() => cu.cuMemAlloc(4))];
    }, B);
    expect(answers).toEqual([null, 'INVALID_CONTEXT', 'SUCCESS']);
    expect(drain()).toEqual([A]);
  });

  test('a context outlives the thread that made it', async () => {
    const context = await onThread((cu) => cu.cuCtxCreate(0, 0));
    cu.cuCtxPushCurrent(context);
    expect(allocate()).toBe('SUCCESS');
    cu.cuCtxDestroy(context);
  });

  test('a context that another thread destroys stays current, and useless', async () => {
    const doomed = cu.cuCtxCreate(0, 0);
    await onThread((cu, _, context) => cu.cuCtxDestroy(context), doomed);
    expect([allocate(), answer(() => cu.cuCtxSynchronize())]).toEqual(Array(2).fill('CONTEXT_IS_DESTROYED'));
    expect(drain()).toEqual([A, doomed]);
  });
});
