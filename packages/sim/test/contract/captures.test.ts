import { CaptureMode, CaptureStatus, StreamFlag } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import { describe, expect, test } from 'vitest';
import { answer, Rig, setStack } from '../rig.mjs';
import { samples } from './samples.mjs';
import { a, cu } from './setup.ts';

const { GLOBAL, THREAD_LOCAL, RELAXED } = CaptureMode;
const { NONE, ACTIVE, INVALIDATED } = CaptureStatus;
const { callAsync } = cu[internals];
const b = new Rig(cu);

const short = (code: string) => code.replace(/^(CUDA_ERROR_)?(STREAM_CAPTURE_)?/, '');
const said = (call) => short(answer(call));
const end = (stream) => said(() => cu.cuGraphDestroy(cu.cuStreamEndCapture(stream)));
const free = () => a.stream(StreamFlag.NON_BLOCKING);
const work = (stream) => a.launch('nothing', { stream });
const invalidate = (stream) => answer(() => cu.cuStreamQuery(stream));
const onOtherThread = (name, ...args) =>
  callAsync(a.context, name, ...args).then(
    () => 'SUCCESS',
    ({ code }) => short(code),
  );

/** What a call answers during a capture, and then what the capture's end answers. */
function during(call, { mode = RELAXED, stream = free() } = {}) {
  cu.cuStreamBeginCapture(stream, mode);
  return `${said(() => call(stream))}, ${end(stream)}`;
}

async function duringAsync(call, { mode = RELAXED, stream = free() } = {}) {
  cu.cuStreamBeginCapture(stream, mode);
  return `${await call(stream)}, ${end(stream)}`;
}

const fine = 'SUCCESS, SUCCESS';
const invalidates = (code: string) => `${code}, INVALIDATED`;
const harmless = (code: string) => `${code}, SUCCESS`;

describe('of all the functions', () => {
  /** The names of those that are not `usual`, by what they answer when they are given `target` during a capture. */
  function sweep(target, options, { usual = fine, prepare = () => {} } = {}) {
    const groups = samples(a, target);
    // The simulator captures copies of pinned memory only.
    groups.streamCopy.cuMemcpyHtoDAsync[1] = groups.streamCopy.cuMemcpyDtoHAsync[0] = a.pinned(4);
    const names = {};
    for (const [name, args] of Object.values(groups).flatMap(Object.entries)) {
      const outcome = during(() => {
        prepare();
        cu[name](...args);
      }, options);
      if (outcome !== usual) names[outcome] = [...(names[outcome] ?? []), name].sort();
    }
    return names;
  }

  const neverCaptured = [
    'cuCtxSynchronize',
    'cuMemPrefetchAsync',
    'cuMemcpy3DPeerAsync',
    'cuMemcpyPeerAsync',
    'cuStreamGetFlags',
    'cuStreamQuery',
    'cuStreamSynchronize',
  ];

  test('only cuCtxSynchronize disturbs a relaxed capture from outside', () => {
    expect(sweep(free(), {})).toEqual({ [invalidates('UNSUPPORTED')]: ['cuCtxSynchronize'] });
  });

  test('those that allocate, free, wait or change a setting disturb a global capture', () => {
    const unsafe = `cuArray3DCreate cuArrayDestroy cuCtxSetCacheConfig cuCtxSetLimit cuCtxSynchronize cuEventQuery
      cuEventSynchronize cuMemAlloc cuMemAllocAsync cuMemAllocFromPoolAsync cuMemAllocManaged cuMemAllocPitch cuMemFree
      cuMemFreeAsync cuMemHostRegister cuMemHostUnregister cuMemPoolCreate cuMemPoolDestroy cuMemPoolGetAttribute
      cuMemPoolSetAccess cuMemPoolSetAttribute cuMemPoolTrimTo cuModuleUnload cuProfilerStart cuProfilerStop
      cuStreamQuery cuStreamSynchronize`;
    expect(sweep(free(), { mode: GLOBAL })).toEqual({ [invalidates('UNSUPPORTED')]: unsafe.split(/\s+/) });
  });

  test('a few cannot be captured', () => {
    const stream = free();
    expect(sweep(stream, { stream })).toEqual({
      [invalidates('UNSUPPORTED')]: neverCaptured,
      [invalidates('ISOLATION')]: ['cuStreamWaitEvent'],
      [harmless('INVALID_VALUE')]: ['cuMemFreeAsync'],
    });
  });

  test('none can use a stream whose capture has been invalidated', () => {
    const stream = free();
    const { stream: plain, streamCopy, matched } = samples(a, stream);
    const onStream = Object.keys({ ...plain, ...streamCopy, ...matched });
    expect(sweep(stream, { stream }, { usual: invalidates('SUCCESS'), prepare: () => invalidate(stream) })).toEqual({
      [invalidates('UNSUPPORTED')]: neverCaptured,
      [invalidates('INVALIDATED')]: onStream.filter((name) => !neverCaptured.includes(name)).sort(),
    });
  });

  test('none can use the NULL stream while a blocking stream is captured', () => {
    const { current, stream, streamCopy, matched } = samples(a, null);
    const implicit = Object.keys(current).filter((name) => /^cuMem(cpy|set)/.test(name));
    expect(sweep(null, { stream: a.stream() })).toEqual({
      [invalidates('UNSUPPORTED')]: ['cuCtxSynchronize'],
      [invalidates('IMPLICIT')]: [...implicit, ...Object.keys({ ...stream, ...streamCopy, ...matched })].sort(),
    });
  });
});

describe('beginning and ending', () => {
  test('the status follows the capture, on every stream that has joined it', () => {
    const stream = free();
    cu.cuStreamBeginCapture(stream, RELAXED);
    const branch = a.fork(stream);
    const statuses = () => [stream, branch].map((each) => cu.cuStreamIsCapturing(each));
    expect(statuses()).toEqual([ACTIVE, ACTIVE]);
    invalidate(branch);
    expect(statuses()).toEqual([INVALIDATED, INVALIDATED]);
    expect(end(stream)).toBe('INVALIDATED');
    expect(statuses()).toEqual([NONE, NONE]);
    expect(during(work, { stream })).toBe(fine);
  });

  test('the NULL stream cannot be captured, but the per-thread stream can', () => {
    expect([null, 1].map((stream) => said(() => cu.cuStreamBeginCapture(stream, RELAXED)))).toEqual([
      'UNSUPPORTED',
      'UNSUPPORTED',
    ]);
    expect(during(work, { stream: 2 })).toBe(fine);
  });

  test('there must be such a mode, and a capture to end', () => {
    expect(said(() => cu.cuStreamBeginCapture(free(), 3))).toBe('INVALID_VALUE');
    expect([free(), null].map(end)).toEqual(['ILLEGAL_STATE', 'ILLEGAL_STATE']);
  });

  test("asking about the NULL stream does not disturb a blocking stream's capture, but ending it there does", () => {
    expect(during(() => cu.cuStreamIsCapturing(null), { stream: a.stream() })).toBe(harmless('IMPLICIT'));
    expect(during(() => cu.cuStreamEndCapture(null), { stream: a.stream() })).toBe(invalidates('IMPLICIT'));
  });

  test('destroying the first stream ends the capture', () => {
    const stream = free();
    cu.cuStreamBeginCapture(stream, GLOBAL);
    const branch = a.fork(stream);
    cu.cuStreamDestroy(stream);
    expect([cu.cuStreamIsCapturing(branch), said(() => cu.cuCtxSynchronize())]).toEqual([NONE, 'SUCCESS']);
  });

  test('a capture waits for none of the work that its stream already has', () => {
    const stream = free();
    const hold = a.hold(stream);
    expect([during(work, { stream }), hold.isOver()]).toEqual([fine, false]);
    hold.open();
  });
});

test.each([
  ['beginning again', (s) => cu.cuStreamBeginCapture(s, RELAXED), harmless('ILLEGAL_STATE')],
  ['a block that is too large', (stream) => a.launch('nothing', { stream, block: 2000 }), invalidates('INVALID_VALUE')],
  [
    'too many argument bytes',
    (s) => cu.cuLaunchKernel(a.kernels.store, 1, 1, 1, 1, 1, 1, 0, s, new Uint8Array(64)),
    harmless('INVALID_VALUE'),
  ],
  ["another context's kernel", (stream) => b.launch('nothing', { stream }), harmless('INVALID_HANDLE')],
  ['a copy from nowhere', (s) => cu.cuMemcpyDtoDAsync(cu.cuMemAlloc(4), 4096, 4, s), harmless('INVALID_VALUE')],
  ['a misaligned fill', (s) => cu.cuMemsetD32Async(cu.cuMemAlloc(8) + 1, 0, 1, s), harmless('INVALID_VALUE')],
  ['an allocation that no device could hold', (s) => cu.cuMemAllocAsync(2 ** 48, s), harmless('OUT_OF_MEMORY')],
  ['a free of outside memory', (s) => cu.cuMemFreeAsync(cu.cuMemAlloc(4), s), harmless('INVALID_VALUE')],
  ['a free at once of captured memory', (s) => cu.cuMemFree(cu.cuMemAllocAsync(4, s)), harmless('INVALID_VALUE')],
  ['launching a graph', (s) => cu.cuGraphLaunch(a.instantiate(a.capture(work)), s), invalidates('UNSUPPORTED')],
  ['uploading a graph', (s) => cu.cuGraphUpload(a.instantiate(a.capture(work)), s), invalidates('UNSUPPORTED')],
  ['waiting for another context', () => b.inside(() => cu.cuCtxSynchronize()), fine],

  ['a fork with no work', (s) => a.fork(s), fine],
  ['a fork that is not joined', (s) => work(a.fork(s)), 'SUCCESS, UNJOINED'],
  ['beginning on a fork', (s) => cu.cuStreamBeginCapture(a.fork(s), RELAXED), harmless('ILLEGAL_STATE')],
  ['ending on a fork', (s) => cu.cuStreamEndCapture(a.fork(s)), invalidates('UNMATCHED')],
  ['waiting for a fork', (s) => cu.cuStreamSynchronize(a.fork(s)), invalidates('UNSUPPORTED')],
  ['forking to the NULL stream', (s) => a.join(null, s), invalidates('IMPLICIT')],

  ['a wait for outside work', (s) => a.join(s, free()), invalidates('ISOLATION')],
  ['a wait for an event never recorded', (s) => cu.cuStreamWaitEvent(s, cu.cuEventCreate(0), 0), fine],
  ['querying a captured event', (s) => cu.cuEventQuery(a.mark(s)), invalidates('CAPTURED_EVENT')],
  ['synchronizing a captured event', (s) => cu.cuEventSynchronize(a.mark(s)), invalidates('CAPTURED_EVENT')],
  ['timing captured events', (s) => cu.cuEventElapsedTime(a.mark(s), a.mark(s)), harmless('CAPTURED_EVENT')],
  ['destroying a captured event', (s) => cu.cuEventDestroy(a.mark(s)), fine],
])('during a capture: %s', (_, call, expected) => {
  expect(during(call)).toBe(expected);
});

test('work on a fork after its join leaves it unjoined', () => {
  const outcome = during((stream) => {
    const branch = a.fork(stream);
    work(branch);
    a.join(stream, branch);
    work(branch);
  });
  expect(outcome).toBe('SUCCESS, UNJOINED');
});

test('a blocking fork closes the NULL stream too', () => {
  const outcome = during((stream) => {
    a.join(a.stream(), stream);
    work(null);
  });
  expect(outcome).toBe(invalidates('IMPLICIT'));
});

test('a wait between two captures invalidates both', () => {
  const other = free();
  cu.cuStreamBeginCapture(other, RELAXED);
  expect([during((stream) => a.join(stream, other)), end(other)]).toEqual([invalidates('MERGE'), 'INVALIDATED']);
});

test('an event of a capture that has ended is of no use until it is recorded again', () => {
  const event = cu.cuEventCreate(0);
  a.capture((stream) => cu.cuEventRecord(event, stream));
  const uses = [
    () => cu.cuEventQuery(event),
    () => cu.cuEventSynchronize(event),
    () => cu.cuEventElapsedTime(event, event),
    () => cu.cuStreamWaitEvent(free(), event, 0),
  ];
  expect(uses.map(said)).toEqual(uses.map(() => 'INVALID_VALUE'));
  expect(during((stream) => cu.cuStreamWaitEvent(stream, event, 0))).toBe(invalidates('INVALID_VALUE'));
  cu.cuEventRecord(event, null);
  expect(uses.map(said)).toEqual(uses.map(() => 'SUCCESS'));
});

describe('modes', () => {
  const refused = invalidates('UNSUPPORTED');

  test.each([
    ['global', GLOBAL, [refused, refused, fine]],
    ['thread-local', THREAD_LOCAL, [refused, refused, fine]],
    ['relaxed', RELAXED, [fine, fine, fine]],
  ])("a %s capture's own thread may allocate, or not, by its mode", (_, mode, expected) => {
    const outcomes = [GLOBAL, THREAD_LOCAL, RELAXED].map((threadMode) => {
      expect(cu.cuThreadExchangeStreamCaptureMode(threadMode)).toBe(GLOBAL);
      const outcome = during(() => cu.cuMemAlloc(4), { mode });
      expect(cu.cuThreadExchangeStreamCaptureMode(GLOBAL)).toBe(threadMode);
      return outcome;
    });
    expect(outcomes).toEqual(expected);
  });

  test.each([
    ['global', GLOBAL, refused, 'WRONG_THREAD'],
    ['thread-local', THREAD_LOCAL, fine, 'WRONG_THREAD'],
    ['relaxed', RELAXED, fine, 'SUCCESS'],
  ])('another thread allocates during a %s capture, and ends one', async (_, mode, allocating, ending) => {
    expect(await duringAsync(() => onOtherThread('cuMemAlloc', 4), { mode })).toBe(allocating);
    const ended = await duringAsync((stream) => onOtherThread('cuStreamEndCapture', stream), { mode });
    expect(ended).toBe(`${ending}, ILLEGAL_STATE`);
  });

  test('a global capture reaches into other contexts', () => {
    expect(during(() => b.inside(() => cu.cuMemAlloc(4)), { mode: GLOBAL })).toBe(refused);
  });

  test('no mode guards a capture from a thread that waits for its context, or for its blocking stream', async () => {
    const pointer = a.ints(1);
    const useNullStream = () => onOtherThread('cuMemsetD32Async', pointer, 0, 1, null);
    expect(await duringAsync(useNullStream, { stream: a.stream() })).toBe(invalidates('IMPLICIT'));
    expect(await duringAsync(useNullStream)).toBe(fine);
    expect(await duringAsync(() => onOtherThread('cuCtxSynchronize'))).toBe(refused);
  });

  test('of the calls on graphs, making and destroying an executable one are unsafe', () => {
    const graph = a.capture(work);
    const [exec, stream] = [a.instantiate(graph), free()];
    const calls = [
      () => a.instantiate(graph),
      () => cu.cuGraphExecDestroy(exec),
      () => cu.cuGraphLaunch(exec, stream),
      () => cu.cuGraphExecUpdate(exec, graph),
      () => cu.cuGraphDestroy(graph),
    ];
    expect(calls.map((call) => during(call, { mode: GLOBAL }))).toEqual([refused, refused, fine, fine, fine]);
  });
});

test('a capture ends with its context', () => {
  const doomed = new Rig(cu);
  cu.cuStreamBeginCapture(doomed.stream(StreamFlag.NON_BLOCKING), RELAXED);
  setStack(cu, a.context);
  expect([() => cu.cuCtxDestroy(doomed.context), () => cu.cuCtxSynchronize()].map(said)).toEqual([
    'SUCCESS',
    'SUCCESS',
  ]);
});
