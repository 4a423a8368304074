import { once } from 'node:events';
import { setBackend } from '@cu/driver';
import { internals, NcclState, ncclConfig, NcclRedOp as Op, NcclDataType as Type } from '@cu/driver/internal';
import { simulator } from '@cu/sim';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { seeds } from './machine.ts';
import { answer, errorOf, Rig } from './rig.mjs';
import { onThread, startThread } from './thread.mjs';

const [invalidUsage, remoteError] = [5, 6];
const blocking = ncclConfig({ blocking: true });
const nonBlocking = ncclConfig({ blocking: false });

/** A machine with a context and a stream on each device. It fails the test if it ends with an untold finding. */
function devices(size, options = {}) {
  const cu = simulator({ devices: size, ...options });
  setBackend(cu);
  onTestFinished(() => cu.dispose());
  const nccl = cu.library('nccl');
  const rigs = Array.from({ length: size }, (_, device) => new Rig(cu, { device }));
  const id = nccl.ncclGetUniqueId();
  const join = (rank, config, rig = rigs[rank]) =>
    rig.inside(() => nccl.ncclCommInitRankConfig(size, id, rank, config));
  const group = (calls) => {
    nccl.ncclGroupStart();
    const result = calls();
    nccl.ncclGroupEnd();
    return result;
  };
  return { cu, nccl, rigs, id, join, group };
}

/** The same, with all ranks joined. */
function job(size, options = {}) {
  const machine = devices(size, options);
  const { cu, nccl, rigs, join, group } = machine;
  const ranks = group(() =>
    rigs.map((rig, rank) => {
      const [comm, stream] = [join(rank, blocking), rig.stream(1)];
      const done = () => cu.cuStreamSynchronize(stream);
      const sum = (data, count = 1) => nccl.ncclAllReduce(data, data, count, Type.Int32, Op.Sum, comm, stream);
      const read = (data, count = 1) => {
        done();
        return rig.read(data, count);
      };
      return { rig, rank, comm, stream, done, sum, read };
    }),
  );
  return { ...machine, ranks };
}

test('the simulator has NCCL, and says that it lacks the other libraries', () => {
  const { cu } = devices(1);
  expect([cu.library('cublas'), cu.library('cufft')]).toEqual([null, null]);
  expect(cu[internals].libraryAccount({ name: 'cufft', title: 'cuFFT', functions: {} }).whyNot).toEqual([
    'The simulator has no cuFFT.',
  ]);
  expect(answer(() => cu.library('toString'))).toBe('CU_INVALID_ARGUMENT');
});

describe('data', () => {
  // Rank r gives 10r + 1, 10r + 2 and 10r + 3, and has room for 3 zeros.
  test.each([
    [
      'ncclAllReduce',
      [2, Type.Int32, Op.Sum],
      [
        [33, 36, 0],
        [33, 36, 0],
        [33, 36, 0],
      ],
    ],
    [
      'ncclReduce',
      [2, Type.Int32, Op.Max, 1],
      [
        [0, 0, 0],
        [21, 22, 0],
        [0, 0, 0],
      ],
    ],
    [
      'ncclBroadcast',
      [2, Type.Int32, 1],
      [
        [11, 12, 0],
        [11, 12, 0],
        [11, 12, 0],
      ],
    ],
    [
      'ncclAllGather',
      [1, Type.Int32],
      [
        [1, 11, 21],
        [1, 11, 21],
        [1, 11, 21],
      ],
    ],
    [
      'ncclReduceScatter',
      [1, Type.Int32, Op.Sum],
      [
        [33, 0, 0],
        [36, 0, 0],
        [39, 0, 0],
      ],
    ],
  ])('%s', (name, args, expected) => {
    const { nccl, ranks } = job(3);
    const outputs = ranks.map(({ rig, rank, comm, stream }) => {
      const [input, output] = [rig.ints([1, 2, 3].map((i) => 10 * rank + i)), rig.ints(3)];
      nccl[name](input, output, ...args, comm, stream);
      return output;
    });
    expect(ranks.map(({ rank, read }) => read(outputs[rank], 3))).toEqual(expected);
  });

  // The results are the sum, product, maximum, minimum and average. Narrow floats are 1.5 and 2.5, as bits.
  test.each([
    ['Int8', Int8Array, [-100, -51], [105, -20, -51, -100, 52]],
    ['Uint8', Uint8Array, [200, 3], [203, 88, 200, 3, 101]],
    ['Int32', Int32Array, [-(2 ** 30) - 1, 2 ** 30 - 2], [-3, 2 ** 30 + 2, 2 ** 30 - 2, -(2 ** 30) - 1, -1]],
    ['Uint32', Uint32Array, [2 ** 32 - 1, 5], [4, 2 ** 32 - 5, 2 ** 32 - 1, 5, 2]],
    [
      'Int64',
      BigInt64Array,
      [2n ** 60n + 1n, -3n],
      [2n ** 60n - 2n, -3n * 2n ** 60n - 3n, 2n ** 60n + 1n, -3n, 2n ** 59n - 1n],
    ],
    ['Uint64', BigUint64Array, [2n ** 63n, 2n], [2n ** 63n + 2n, 0n, 2n ** 63n, 2n, 2n ** 62n + 1n]],
    ['Float16', Uint16Array, [0x3e00, 0x4100], [0x4400, 0x4380, 0x4100, 0x3e00, 0x4000]],
    ['Bfloat16', Uint16Array, [0x3fc0, 0x4020], [0x4080, 0x4070, 0x4020, 0x3fc0, 0x4000]],
    ['Float8e4m3', Uint8Array, [0x3c, 0x42], [0x48, 0x47, 0x42, 0x3c, 0x40]],
    ['Float8e5m2', Uint8Array, [0x3e, 0x41], [0x44, 0x44, 0x41, 0x3e, 0x40]],
    ['Float32', Float32Array, [1.5, NaN], [NaN, NaN, 1.5, 1.5, NaN]],
    ['Float64', Float64Array, [0.1, 0.2], [0.1 + 0.2, 0.1 * 0.2, 0.2, 0.1, 0.05 + 0.1]],
  ])('every reduction of %s', (type, Elements, inputs, expected) => {
    const { cu, nccl, ranks } = job(2);
    const size = Elements.BYTES_PER_ELEMENT;
    const [output] = ranks.map(({ rig, rank, comm, stream }) => {
      const [from, to] = [rig.ints(2), rig.ints(10)];
      cu.cuMemcpyHtoD(from, Elements.of(inputs[rank]), size);
      for (const op of Object.values(Op)) nccl.ncclAllReduce(from, to + op * size, 1, Type[type], op, comm, stream);
      return to;
    });
    ranks[0].done();
    const results = new Elements(5);
    cu.cuMemcpyDtoH(results, output, 5 * size);
    expect([...results]).toEqual(expected);
  });

  test.each(seeds)('a wait for one rank runs what the others must do first, under seed %i', (seed) => {
    const { nccl, ranks, group } = job(4, { seed });
    const results = ranks.map(({ rig, rank, comm, stream, sum }) => {
      const [mine, theirs] = [rig.ints(1), rig.ints(1)];
      rig.launch('store', { stream }, mine, 10 ** rank);
      group(() => {
        nccl.ncclSend(mine, 1, Type.Int32, (rank + 1) % 4, comm, stream);
        nccl.ncclRecv(theirs, 1, Type.Int32, (rank + 3) % 4, comm, stream);
      });
      sum(mine);
      return [mine, theirs];
    });
    const seen = ranks.map(({ rank, read }) => results[rank].flatMap((data) => read(data)));
    expect(seen).toEqual([1000, 1, 10, 100].map((neighbour) => [1111, neighbour]));
  });

  test('a graph takes part at each launch, beside a rank that has none', () => {
    const {
      cu,
      nccl,
      ranks: [a, b],
    } = job(2);
    const [x, y] = [a.rig.ints([1]), b.rig.ints([2])];
    const graph = a.rig.capture((stream) => nccl.ncclAllReduce(x, x, 1, Type.Int32, Op.Sum, a.comm, stream));
    const exec = a.rig.instantiate(graph);
    for (let round = 0; round < 3; round++) {
      cu.cuGraphLaunch(exec, a.stream);
      b.sum(y);
    }
    expect([a.read(x), b.read(y)]).toEqual([[12], [12]]);
    nccl.ncclCommDestroy(a.comm);
    cu.cuGraphLaunch(exec, a.stream);
    expect(answer(a.done)).toBe('CU_SIM_USE_AFTER_FREE');
  });
});

describe('joining', () => {
  const settle = (nccl, comm) => Array.from({ length: 3 }, () => nccl.ncclCommGetAsyncError(comm)).at(-1);

  test('a non-blocking communicator is in progress until all have come, and after each call until it is polled', async () => {
    const { cu, nccl, rigs, id, join } = devices(2);
    const data = rigs.map((rig) => rig.ints([4]));
    const sum = (comm, rank) => nccl.ncclAllReduce(data[rank], data[rank], 1, Type.Int32, Op.Sum, comm, null);
    const comms = [join(0, nonBlocking)];
    expect(settle(nccl, comms[0])).toBe(NcclState.InProgress);
    expect(answer(() => sum(comms[0], 0))).toBe('ncclInvalidArgument');
    const peer = startThread(
      (cu, _, { id, context, config }) => {
        setInterval(() => {}, 1000);
        cu.cuCtxPushCurrent(context);
        return cu.library('nccl').ncclCommInitRankConfig(2, id, 1, config);
      },
      { id, context: rigs[1].context, config: nonBlocking },
    );
    onTestFinished(() => peer.terminate());
    comms.push(...(await once(peer, 'message')));
    expect(comms.map((comm) => settle(nccl, comm))).toEqual([0, 0]);

    comms.forEach(sum);
    expect(rigs[0].read(data[0])).toEqual([4]);
    expect(comms.map((comm) => settle(nccl, comm))).toEqual([0, 0]);
    for (const comm of comms) {
      nccl.ncclCommFinalize(comm);
      while (nccl.ncclCommGetAsyncError(comm) === NcclState.InProgress);
      nccl.ncclCommDestroy(comm);
    }
    expect(rigs[0].read(data[0])).toEqual([8]);
    expect(answer(() => nccl.ncclCommAbort(comms[0]))).toBe('CU_SIM_USE_AFTER_FREE');
    cu.cuCtxSynchronize();
  });

  test('two ranks on one device are refused', () => {
    const { nccl, rigs, join, group } = devices(2);
    const comms = group(() => [0, 1].map((rank) => join(rank, nonBlocking, rigs[0])));
    expect(comms.map((comm) => settle(nccl, comm))).toEqual([invalidUsage, invalidUsage]);
    expect(nccl.ncclGetLastError(comms[0])).toMatch(/Duplicate GPU detected: rank 0 and rank 1 are both on device 0/);
  });

  test('two ranks of one thread are refused outside a group', () => {
    const { join } = devices(2);
    join(0, nonBlocking);
    expect(errorOf(() => join(1, nonBlocking))).toMatchObject({
      code: 'ncclInvalidUsage',
      message: expect.stringMatching(/already begun to join as rank 0.*ncclGroupStart/s),
    });
  });

  test.each([
    ['', {}, 'CU_SIM_WRONG_CONTEXT'],
    ['1', {}, 'SUCCESS'],
    ['', { devices: [{ peerAccess: false }, {}] }, 'SUCCESS'],
  ])("a pool's memory, with NCCL_P2P_DIRECT_DISABLE=%j on %j, is %s", (value, options, expected) => {
    vi.stubEnv('NCCL_P2P_DIRECT_DISABLE', value);
    onTestFinished(() => void vi.unstubAllEnvs());
    const { cu, ranks } = job(2, options);
    const answers = ranks.map(({ rig, stream, sum }) => {
      const data = rig.inside(() => cu.cuMemAllocAsync(4, stream));
      cu.cuMemsetD32Async(data, 1, 1, stream);
      return answer(() => sum(data));
    });
    expect(answers).toEqual([expected, expected]);
  });

  test('what could only hang is refused', () => {
    const { nccl, join } = devices(2);
    expect(answer(() => join(0, blocking))).toBe('CU_SIM_COLLECTIVE_DEADLOCK');
    expect(answer(() => nccl.ncclCommInitRankConfig(2, 'ab'.repeat(128), 1, blocking))).toBe('CU_SIM_UNSUPPORTED');
  });

  test('Workers join, and each waits for its own stream', async () => {
    const { id, rigs } = devices(3, { seed: 5 });
    const work = (cu, { Rig }, { id, rank, context, config }) => {
      const [nccl, rig] = [cu.library('nccl'), new Rig(cu, { context })];
      const comm = rig.inside(() => nccl.ncclCommInitRankConfig(3, id, rank, config));
      const data = rig.ints([rank]);
      for (let round = 0; round < 3; round++) nccl.ncclAllReduce(data, data, 1, 2, 0, comm, null);
      nccl.ncclCommDestroy(comm);
      return rig.read(data);
    };
    const results = rigs.map(({ context }, rank) => onThread(work, { id, rank, context, config: blocking }));
    expect(await Promise.all(results)).toEqual([[27], [27], [27]]);
  });
});

describe('a lost rank', () => {
  test('that aborted is an error to one that waits for it, which can abort in turn', async () => {
    const {
      cu,
      nccl,
      ranks: [a, b],
    } = job(2);
    nccl.ncclCommAbort(b.comm);
    expect(nccl.ncclCommGetAsyncError(a.comm)).toBe(NcclState.Success);
    a.sum(a.rig.ints(1));
    const waiting = cu[internals].callAsync(a.rig.context, 'cuStreamSynchronize', a.stream);
    expect(Array.from({ length: 20 }, () => cu.cuStreamQuery(a.stream))).not.toContain(true);
    expect(nccl.ncclCommGetAsyncError(a.comm)).toBe(remoteError);
    expect(nccl.ncclGetLastError(a.comm)).toMatch(/^Rank 1 was aborted on the main thread at .*nccl.test.ts/);
    nccl.ncclCommAbort(a.comm);
    await waiting;
  });

  test.runIf(process.platform === 'linux')(
    'whose Worker was terminated is seen by a thread that frees the waiter',
    async () => {
      const { cu, nccl, id, rigs, join } = devices(2);
      const victim = startThread(
        (cu, _, { id, context, config }) => {
          cu.cuCtxSetCurrent(context);
          cu.library('nccl').ncclCommInitRankConfig(2, id, 1, config);
          setInterval(() => {}, 1000);
        },
        { id, context: rigs[1].context, config: blocking },
      );
      const comm = join(0, blocking);
      await once(victim, 'message');
      await victim.terminate();
      const data = rigs[0].ints(1);
      nccl.ncclAllReduce(data, data, 1, Type.Int32, Op.Sum, comm, null);
      const watchdog = onThread((cu, _, comm) => {
        const nccl = cu.library('nccl');
        const seen = [nccl.ncclCommGetAsyncError(comm), nccl.ncclGetLastError(comm)];
        nccl.ncclCommAbort(comm);
        return seen;
      }, comm);
      rigs[0].inside(() => cu.cuCtxSynchronize());
      expect(await watchdog).toEqual([remoteError, expect.stringMatching(/^Rank 1 ended with Worker \d+/)]);
    },
  );
});

describe('findings', () => {
  test.each([
    ['ncclAllReduce', [2, Type.Int32, Op.Sum], 'ncclAllReduce (2 of int32, sum)'],
    ['ncclReduce', [1, Type.Int32, Op.Sum, 0], 'ncclReduce (1 of int32, sum, root 0)'],
    ['ncclReduce', [2, Type.Float32, Op.Sum, 0], 'ncclReduce (2 of float32, sum, root 0)'],
    ['ncclReduce', [2, Type.Int32, Op.Min, 0], 'ncclReduce (2 of int32, min, root 0)'],
    ['ncclReduce', [2, Type.Int32, Op.Sum, 1], 'ncclReduce (2 of int32, sum, root 1)'],
  ])('every rank is told of a mismatch: %s %j', (name, args, words) => {
    const {
      nccl,
      ranks: [a, b],
    } = job(2);
    const [x, y] = [a.rig.ints(2), b.rig.ints(2)];
    nccl.ncclReduce(x, x, 2, Type.Int32, Op.Sum, 0, a.comm, a.stream);
    nccl[name](y, y, ...args, b.comm, b.stream);
    for (const { code, message } of [errorOf(a.done), errorOf(b.done)]) {
      expect(code).toBe('CU_SIM_COLLECTIVE_MISMATCH');
      expect(message).toMatch(
        /Rank 0 called ncclReduce \(2 of int32, sum, root 0\) on the main thread at .*nccl.test.ts/,
      );
      expect(message).toContain(`Rank 1 called ${words}`);
    }
  });

  test('a receive of another size than its send, which need be told only once', () => {
    const {
      nccl,
      ranks: [a, b],
    } = job(2);
    nccl.ncclSend(a.rig.ints(2), 2, Type.Int32, 1, a.comm, a.stream);
    nccl.ncclRecv(b.rig.ints(2), 1, Type.Int32, 0, b.comm, b.stream);
    expect(errorOf(b.done).message).toContain('disagree about message 1 from rank 0 to rank 1');
  });

  test.each(seeds)('ranks that both send before they receive, under seed %i', (seed) => {
    const { cu, nccl, ranks } = job(2, { seed });
    for (const { rig, rank, comm, stream } of ranks) {
      for (const name of ['ncclSend', 'ncclRecv']) nccl[name](rig.ints(1), 1, Type.Int32, 1 - rank, comm, stream);
    }
    const { code, message } = errorOf(() => {
      while (!cu.cuStreamQuery(ranks[0].stream));
    });
    expect(code).toBe('CU_SIM_COLLECTIVE_DEADLOCK');
    expect(message).toContain('put sends and receives in a group');
  });

  test.each([
    ['the only thread waits', ({ ranks }) => ranks[0].done(), /Rank 1 has not called it\.\n.*only thread/],
    ['the program ends', ({ cu }) => cu.dispose(), /Rank 1 has not called it\./],
    [
      'the other has left',
      ({ cu, nccl, ranks: [a, b] }) => {
        nccl.ncclCommDestroy(b.comm);
        while (!cu.cuStreamQuery(a.stream));
      },
      /Rank 1 has not called it, and was destroyed/,
    ],
  ])('a collective of one rank alone, when %s', (_, end, words) => {
    const machine = job(2);
    machine.ranks[0].sum(machine.ranks[0].rig.ints(1));
    expect(errorOf(() => end(machine))).toMatchObject({
      code: 'CU_SIM_COLLECTIVE_DEADLOCK',
      message: expect.stringMatching(words),
    });
  });

  test('a kernel that keeps another rank from coming', () => {
    const {
      ranks: [a, b],
    } = job(2);
    b.rig.launch('await_flag', { stream: b.stream }, b.rig.ints(1));
    for (const { rig, sum } of [a, b]) sum(rig.ints(1));
    a.done();
    expect(answer(b.done)).toBe('CU_SIM_DEADLOCK');
  });

  test('memory that is too short, freed, overlapping or on another device, and a group that has such a call', () => {
    const {
      cu,
      nccl,
      group,
      ranks: [a, b],
    } = job(2);
    const [data, freed, theirs] = [a.rig.ints(4), a.rig.ints(4), b.rig.ints(1)];
    cu.cuMemFree(freed);
    const gather = (from, count) => nccl.ncclAllGather(from, data, count, Type.Int32, a.comm, a.stream);
    expect(answer(() => gather(data, 3))).toBe('CU_SIM_OUT_OF_BOUNDS');
    expect(answer(() => gather(data + 8, 2))).toBe('CU_SIM_DATA_RACE');
    expect(answer(() => a.sum(freed))).toBe('CU_SIM_USE_AFTER_FREE');
    expect(answer(() => a.sum(theirs))).toBe('CU_SIM_WRONG_CONTEXT');
    const withBadPeer = () => {
      a.sum(data);
      answer(() => nccl.ncclSend(data, 1, Type.Int32, 2, a.comm, a.stream));
    };
    expect(answer(() => group(withBadPeer))).toBe('ncclInvalidArgument');
    expect(cu.cuStreamQuery(a.stream)).toBe(true);
  });

  test('a broadcast carries what was never written, and a reduction uses it', () => {
    const { cu, nccl, ranks } = job(2);
    const data = ranks.map(({ rig }) => rig.inside(() => cu.cuMemAlloc(8)));
    cu.cuMemsetD32Async(data[0], 1, 1, ranks[0].stream);
    for (const { rank, comm, stream, sum } of ranks) {
      nccl.ncclBroadcast(data[rank], data[rank], 2, Type.Int32, 0, comm, stream);
      sum(data[rank]);
    }
    expect(ranks[1].read(data[1])).toEqual([2]);
    for (const { rank, sum } of ranks) sum(data[rank], 2);
    for (const { done } of ranks) expect(errorOf(done).message).toMatch(/nothing had written, at offset 4 /);
  });

  test.each(seeds)('a kernel on another stream races with it, under seed %i', (seed) => {
    const {
      cu,
      ranks: [a, b],
    } = job(2, { seed });
    const data = a.rig.ints(1);
    a.rig.launch('store', { stream: a.rig.stream(1) }, data, 1);
    a.sum(data);
    b.sum(b.rig.ints(1));
    const error = errorOf(() => a.rig.inside(() => cu.cuCtxSynchronize()));
    expect(error).toMatchObject({
      code: 'CU_SIM_STREAM_RACE',
      message: expect.stringContaining('ncclAllReduce of 4 bytes'),
    });
  });

  test.each(seeds)("it orders one rank's earlier work before another's later work, under seed %i", (seed) => {
    const {
      cu,
      ranks: [a, b],
    } = job(2, { seed });
    const [shared, x, y] = [a.rig.ints(1), a.rig.ints(1), b.rig.ints(1)];
    a.rig.launch('store', { stream: a.stream }, shared, 7);
    a.sum(x);
    b.sum(y);
    cu.cuMemcpyDtoDAsync(y, shared, 4, b.stream);
    expect(b.read(y)).toEqual([7]);
  });
});
