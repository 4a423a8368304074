import { readFileSync } from 'node:fs';
import { ArrayFormat, MemoryType, ResourceType } from '@cu/driver';
import { type SimulatorOptions, simulator } from '@cu/sim';
import { thorough } from '@cu/testing';
import { afterAll, describe, expect, test } from 'vitest';
import { answer, errorOf, sharedInts } from './rig.mjs';

const ptx = readFileSync(new URL('./kernels/streams.ptx', import.meta.url));
const seeds = Array.from({ length: thorough ? 21 : 6 }, (_, seed) => seed);
const [blocking, nonBlocking] = [0, 1];

/** A machine with a current context, and short ways to say what these tests do. */
function bench(options: SimulatorOptions) {
  const cu = simulator(options);
  cu.cuInit(0);
  const context = cu.cuCtxCreate(0, 0);
  const module = cu.cuModuleLoadData(ptx);
  const host = sharedInts(64);
  cu.cuMemHostRegister(host, 256, 0);

  function mark(stream) {
    const event = cu.cuEventCreate(0);
    cu.cuEventRecord(event, stream);
    return event;
  }

  return {
    cu,
    context,
    host,
    mark,
    stream: (flags = nonBlocking) => cu.cuStreamCreate(flags),
    link: (from, to) => cu.cuStreamWaitEvent(to, mark(from), 0),
    zeros(byteCount = 256) {
      const pointer = cu.cuMemAlloc(byteCount);
      cu.cuMemcpyHtoD(pointer, new Uint8Array(byteCount), byteCount);
      return pointer;
    },
    texture(devPtr) {
      const linear = { devPtr, format: ArrayFormat.SIGNED_INT32, numChannels: 1, sizeInBytes: 256 };
      return cu.cuTexObjectCreate({ resType: ResourceType.LINEAR, res: { linear } }, {}, null);
    },
    launch(name, stream, first, { second = 0, n = 1, block = 4 } = {}) {
      const params = new Uint8Array(BigUint64Array.from([first, second, n], BigInt).buffer, 0, 20);
      cu.cuLaunchKernel(cu.cuModuleGetFunction(module, name), 1, 1, 1, block, 1, 1, 0, stream, params);
    },
  };
}

// A finding is not fatal, so one machine for each seed serves all the programs.
const benches = seeds.map((seed) => bench({ seed, devices: 2 }));
afterAll(() => {
  for (const { cu } of benches) cu.dispose();
});

/** The distinct first answers of a program, which is given two streams, and of a wait for everything after it. */
function answersOf(program, machines = benches) {
  const answers = machines.map((b) => {
    const [first, second] = [b.stream(), b.stream()];
    const all = [answer(() => program({ ...b, first, second })), answer(() => b.cu.cuCtxSynchronize())];
    return all.find((each) => each !== 'SUCCESS') ?? 'SUCCESS';
  });
  return [...new Set(answers)];
}

/** A copy of the first `width` bytes of four 16-byte rows. */
function rows(to, from, width) {
  const [dstMemoryType, srcMemoryType] = [MemoryType.DEVICE, MemoryType.DEVICE];
  return { dstMemoryType, dstDevice: to, dstPitch: 16, srcMemoryType, srcDevice: from, WidthInBytes: width, Height: 4 };
}

// Each program calls `order` where `second` must wait for `first`. The buggy twin's does nothing.
const races = {
  CU_SIM_STREAM_RACE: {
    'a kernel reads what another writes'({ launch, zeros, first, second, order }) {
      const [data, out] = [zeros(), zeros()];
      launch('put', first, data);
      order();
      launch('twice', second, out, { second: data });
    },
    'a kernel writes what another reads'({ launch, zeros, first, second, order }) {
      const [data, out] = [zeros(), zeros()];
      launch('twice', first, out, { second: data });
      order();
      launch('put', second, data);
    },
    'two kernels share one byte'({ launch, zeros, first, second, order }) {
      const data = zeros();
      launch('put', first, data);
      order();
      launch('put_bytes', second, data + 15);
    },
    'a kernel reads what is not yet written'({ cu, launch, zeros, first, second, order }) {
      const [data, out] = [cu.cuMemAlloc(16), zeros()];
      launch('put', first, data);
      order();
      launch('twice', second, out, { second: data });
      launch('count', second, out);
      cu.cuStreamSynchronize(second);
    },
    'a kernel reads a sum that another is adding to'({ launch, zeros, first, second, order }) {
      const [total, out] = [zeros(), zeros()];
      launch('count', first, total);
      order();
      launch('twice', second, out, { second: total });
    },
    'a kernel finds its memory through a table'({ cu, launch, zeros, first, second, order }) {
      const [data, table] = [zeros(), zeros()];
      cu.cuMemcpyHtoD(table, BigUint64Array.of(BigInt(data)), 8);
      launch('put_indirectly', first, table);
      order();
      launch('put', second, data);
    },
    'data is handed over without a fence'({ launch, zeros, first, second, order }) {
      const [data, flag] = [zeros(), zeros()];
      launch('send_unfenced', first, data, { second: flag, block: 1 });
      order();
      launch('receive', second, data, { second: flag, block: 1 });
    },
    'the writer is followed by many readers on its own stream'({ launch, zeros, first, second, order }) {
      const [data, out, other] = [zeros(), zeros(), zeros()];
      launch('put', first, data);
      order();
      for (let i = 0; i < 12; i++) launch('twice', first, out, { second: data });
      launch('twice', second, other, { second: data });
    },
  },

  CU_SIM_COPY_RACE: {
    'a kernel reads an upload from registered memory'({ cu, launch, zeros, host, first, second, order }) {
      const [data, out] = [cu.cuMemAlloc(16), zeros()];
      cu.cuMemcpyHtoDAsync(data, host, 16, first);
      order();
      launch('twice', second, out, { second: data });
      launch('count', second, out);
      cu.cuStreamSynchronize(second);
    },
    'a download reads what a kernel writes'({ cu, launch, zeros, first, second, order }) {
      const data = zeros();
      launch('put', first, data);
      order();
      cu.cuMemcpyDtoHAsync(new Int32Array(4), data, 16, second);
    },
    'a fill clears what a kernel adds to'({ cu, launch, zeros, first, second, order }) {
      const total = zeros();
      cu.cuMemsetD32Async(total, 0, 1, first);
      order();
      launch('count', second, total);
    },
    'a kernel fetches from a texture that is being uploaded'({
      cu,
      launch,
      zeros,
      texture,
      host,
      first,
      second,
      order,
    }) {
      const [data, out] = [zeros(), zeros()];
      cu.cuMemcpyHtoDAsync(data, host, 256, first);
      order();
      launch('fetch', second, out, { second: texture(data) });
    },
    'two downloads land in the same registered memory'({ cu, zeros, host, first, second, order }) {
      const [a, b] = [zeros(), zeros()];
      cu.cuMemcpyDtoHAsync(host, a, 16, first);
      order();
      cu.cuMemcpyDtoHAsync(host.subarray(3), b, 16, second);
    },
    'a 2D copy and a fill share the end of the last row'({ cu, zeros, first, second, order }) {
      const [to, from] = [zeros(), zeros()];
      cu.cuMemcpy2DAsync(rows(to, from, 8), first);
      order();
      cu.cuMemsetD8Async(to + 55, 1, 9, second);
    },
  },

  CU_SIM_FREE_RACE: {
    'a free follows a kernel'({ cu, launch, first, second, order }) {
      const data = cu.cuMemAllocAsync(16, first);
      launch('put', first, data);
      order();
      cu.cuMemFreeAsync(data, second);
    },
    'a free follows a copy'({ cu, host, first, second, order }) {
      const data = cu.cuMemAllocAsync(16, first);
      cu.cuMemcpyHtoDAsync(data, host, 16, first);
      order();
      cu.cuMemFreeAsync(data, second);
    },
    'the pool gives the address out again'({ cu, launch, first, second, order }) {
      const data = cu.cuMemAllocAsync(16, first);
      launch('put', first, data);
      order();
      cu.cuMemFreeAsync(data, second);
      expect(cu.cuMemAllocAsync(16, second)).toBe(data);
      launch('put', second, data);
    },
    'an allocation waits behind other work'({ cu, launch, zeros, first, second, order }) {
      launch('put', first, zeros());
      const data = cu.cuMemAllocAsync(16, first);
      order();
      launch('put', second, data);
    },
  },
};

describe.each(Object.entries(races))('%s', (code, programs) => {
  test.each(Object.entries(programs))('under every seed when %s, and not once it has waited', (_, program) => {
    expect(answersOf((b) => program({ ...b, order() {} }))).toEqual([code]);
    expect(answersOf((b) => program({ ...b, order: () => b.link(b.first, b.second) }))).toEqual(['SUCCESS']);
  });
});

describe('what orders two streams', () => {
  const answersWith = (between) =>
    answersOf((b) => {
      const data = b.zeros();
      b.launch('put', b.first, data);
      between(b);
      b.launch('put', b.second, data);
    });

  test.each(
    Object.entries({
      'a wait for the stream': ({ cu, first }) => cu.cuStreamSynchronize(first),
      'a wait for an event': ({ cu, mark, first }) => cu.cuEventSynchronize(mark(first)),
      'a query that says yes'({ cu, first }) {
        while (!cu.cuStreamQuery(first));
      },
      'a free, which waits for the context': ({ cu }) => cu.cuMemFree(cu.cuMemAlloc(4)),
      'a download to pageable memory': ({ cu, zeros, first }) =>
        cu.cuMemcpyDtoHAsync(new Int32Array(1), zeros(), 4, first),
      'a wait for the context, after the stream has run and gone'({ cu, mark, first, second }) {
        cu.cuStreamDestroy(first);
        cu.cuEventSynchronize(mark(second));
        cu.cuCtxSynchronize();
      },
      'a chain of events through another device'({ cu, stream, link, mark, first, second }) {
        const start = mark(first);
        cu.cuCtxCreate(0, 1);
        const [far, farther] = [stream(), stream()];
        cu.cuStreamWaitEvent(far, start, 0);
        link(far, farther);
        link(farther, second);
        cu.cuCtxPopCurrent();
      },
    }),
  )('%s does', (_, between) => {
    expect(answersWith(between)).toEqual(['SUCCESS']);
  });

  test.each(
    Object.entries({
      'a wait for the NULL stream': ({ cu }) => cu.cuStreamSynchronize(null),
      'a query that says no': ({ cu, mark, first }) => cu.cuEventQuery(mark(first)) && expect.fail('It was done.'),
      'a wait the wrong way round': ({ link, first, second }) => link(second, first),
      'an event that is recorded only after the wait for it'({ cu, first, second }) {
        const event = cu.cuEventCreate(0);
        cu.cuStreamWaitEvent(second, event, 0);
        cu.cuEventRecord(event, first);
      },
    }),
  )('%s does not', (_, between) => {
    expect(answersWith(between)).toEqual(['CU_SIM_STREAM_RACE']);
  });

  test.each([
    [blocking, 'SUCCESS'],
    [nonBlocking, 'CU_SIM_COPY_RACE'],
  ])('a synchronous copy or fill and a stream with flags %i: %s', (flags, expected) => {
    const download = ({ cu, launch, stream, zeros }) => {
      const data = zeros();
      launch('put', stream(flags), data);
      cu.cuMemcpyDtoH(new Int32Array(4), data, 16);
    };
    const fill = ({ cu, launch, stream, zeros }) => {
      const data = zeros();
      cu.cuMemsetD8(data, 0, 16);
      launch('put', stream(flags), data);
    };
    expect([answersOf(download), answersOf(fill)]).toEqual([[expected], [expected]]);
  });

  test('cuMemFree does not wait for the users of pool memory', () => {
    const freeing =
      (waits) =>
      ({ cu, launch, first, second, mark }) => {
        const data = cu.cuMemAllocAsync(16, first);
        launch('put', first, data);
        cu.cuEventSynchronize(mark(waits ? first : second));
        cu.cuMemFree(data);
      };
    expect([false, true].map((waits) => answersOf(freeing(waits)))).toEqual([['CU_SIM_FREE_RACE'], ['SUCCESS']]);
  });
});

test.each(
  Object.entries({
    'interleaved bytes'({ launch, zeros, first, second }) {
      const data = zeros();
      launch('put_bytes', first, data, { n: 2 });
      launch('put_bytes', second, data + 1, { n: 2 });
    },
    'the gaps between the rows of a copy'({ cu, launch, zeros, first, second }) {
      const [to, from] = [zeros(), zeros()];
      cu.cuMemcpy2DAsync(rows(to, from, 12), first);
      launch('put', second, to + 12, { n: 4 });
    },
    'an input that both read'({ launch, zeros, first, second }) {
      const [data, out] = [zeros(), zeros()];
      launch('twice', first, out, { second: data });
      launch('twice', second, out + 16, { second: data });
    },
    'a texture, of which one fetches a part and one fills the rest'({ cu, launch, zeros, texture, first, second }) {
      const [data, out] = [zeros(), zeros()];
      cu.cuMemsetD8Async(data + 16, 1, 240, first);
      launch('fetch', second, out, { second: texture(data) });
    },
    'a sum that both add to'({ launch, zeros, first, second }) {
      const total = zeros();
      for (const stream of [first, second]) launch('count', stream, total);
    },
    'data that is handed over with a fence, and what is queued around that'({ cu, launch, zeros, first, second }) {
      const [data, flag, result] = [zeros(), zeros(), new Int32Array(3)];
      launch('receive', second, data, { second: flag, block: 1 });
      cu.cuMemsetD32Async(data, 7, 3, first);
      launch('send', first, data, { second: flag, block: 1 });
      cu.cuMemcpyDtoHAsync(result, data, 12, second);
      expect([...result]).toEqual([42, 42, 7]);
    },
    'a flag that a fill sets for a kernel'({ cu, launch, zeros, first, second }) {
      const [data, flag] = [zeros(), zeros()];
      launch('receive', second, data, { second: flag, block: 1 });
      cu.cuMemsetD32Async(data, 7, 4, first);
      cu.cuMemsetD32Async(flag, 1, 1, first);
    },
  }),
)('unordered streams may share %s', (_, program) => {
  expect(answersOf(program)).toEqual(['SUCCESS']);
});

describe('a race', () => {
  test('names both sides, the bytes and the way out', () => {
    const { cu, launch, stream, zeros } = benches[0];
    const [data, first, second] = [zeros(), stream(), stream()];
    launch('put', first, data, { n: 2 });
    cu.cuMemsetD8Async(data + 13, 0, 5, second);
    const lines = errorOf(() => cu.cuCtxSynchronize()).message.split('\n  ');
    const queued = (on) =>
      `was queued on stream 0x${on.toString(16)} of context 1, by the main thread at .*streams.test`;
    expect(lines.slice(1)).toEqual([
      expect.stringContaining(`bytes 16 to 17 of the 256-byte allocation at 0x${data.toString(16)}`),
      expect.stringMatching(`^Thread \\(2, 0, 0\\) of block \\(0, 0, 0\\) of put, at .* wrote .* ${queued(first)}`),
      expect.stringMatching(`^A fill of 5 bytes wrote .* ${queued(second)}`),
      expect.stringContaining('wait for an event'),
    ]);
  });

  test.each(['first', 'second'])('is thrown once, by a wait for only the %s side', (side) => {
    for (const { cu, launch, stream, zeros, host } of benches) {
      const [data, streams] = [zeros(), { first: stream(), second: stream() }];
      cu.cuMemcpyHtoDAsync(data, host, 16, streams.first);
      launch('put', streams.second, data);
      const waits = [() => cu.cuStreamSynchronize(streams[side]), () => cu.cuCtxSynchronize()];
      expect(waits.map(answer)).toEqual(['CU_SIM_COPY_RACE', 'SUCCESS']);
    }
  });

  test('is looked for without making other work seem done', () => {
    const { cu, launch, stream, zeros, host } = benches[0];
    const [data, waited, other, downloading] = [zeros(), stream(), stream(), stream()];
    host.fill(5);
    launch('put', other, data);
    cu.cuMemcpyDtoHAsync(host, data + 32, 4, downloading);
    launch('put', waited, data + 16);
    cu.cuStreamSynchronize(waited);
    expect([cu.cuStreamQuery(other), host[0]]).toEqual([false, 5]);
    cu.cuCtxSynchronize();
  });

  test('is found among hundreds of streams, after their lanes have been used before', () => {
    const { cu, launch, stream, zeros } = benches[1];
    const [data, streams] = [zeros(16 * 200), Array.from({ length: 200 }, () => stream())];
    const answers = [0, 0, 4].map((slip) => {
      for (const [i, each] of streams.entries()) launch('put', each, data + 16 * i - (i === 150 ? slip : 0));
      return answer(() => cu.cuCtxSynchronize());
    });
    expect(answers).toEqual(['SUCCESS', 'SUCCESS', 'CU_SIM_STREAM_RACE']);
  });

  test('is no finding with checks off', () => {
    const { cu, launch, stream, zeros } = bench({ checks: false });
    const data = zeros();
    for (const each of [stream(), stream()]) launch('put', each, data);
    expect(answer(() => cu.dispose())).toBe('SUCCESS');
  });
});

test('random programs race exactly when the closure of their edges leaves a conflict unordered', () => {
  let state = 1;
  const below = (limit) => {
    state = (state * 48271) % 2147483647;
    return state % limit;
  };
  const tally = { SUCCESS: 0, CU_SIM_COPY_RACE: 0 };

  for (let round = 0; round < 210; round++) {
    const { cu, stream, mark, zeros } = benches[round % benches.length];
    const data = zeros();
    const streams = [null, stream(blocking), stream(blocking), stream(), stream()];
    // The reference: each operation has the set of all that it comes after, itself included.
    const operations = [];
    const events = [];
    const seen = new Set();
    const on = (...wanted) => operations.filter(({ lane }) => wanted.includes(lane));
    const note = (lane, uses = [], awaited = []) => {
      const earlier = [
        ...on(
          ...([
            [0, 1, 2],
            [0, 1],
            [0, 2],
          ][lane] ?? [lane]),
        ),
        ...awaited,
      ];
      const operation = { lane, uses, after: new Set([...seen, ...earlier.flatMap(({ after }) => [...after])]) };
      operation.after.add(operation);
      operations.push(operation);
      return operation;
    };
    const see = (waited) => {
      for (const each of waited.flatMap(({ after }) => [...after])) seen.add(each);
    };

    const answers = Array.from({ length: 16 }, () => {
      const [lane, at, length, event] = [below(5), below(40), 1 + below(8), events[below(events.length || 1)]];
      const steps = [
        () => {
          note(lane, [{ at, length, writes: true }]);
          cu.cuMemsetD8Async(data + at, 1, length, streams[lane]);
        },
        () => {
          const to = 64 + below(100);
          note(lane, [
            { at, length },
            { at: to, length, writes: true },
          ]);
          cu.cuMemcpyDtoDAsync(data + to, data + at, length, streams[lane]);
        },
        () => events.push({ record: note(lane), handle: mark(streams[lane]) }),
        () => event && note(lane, [], [event.record]) && cu.cuStreamWaitEvent(streams[lane], event.handle, 0),
        () => {
          see(lane === 0 ? on(0, 1, 2) : on(lane));
          cu.cuStreamSynchronize(streams[lane]);
        },
        () => {
          see(event ? [event.record] : []);
          if (event) cu.cuEventSynchronize(event.handle);
        },
      ];
      return answer(steps[[0, 0, 0, 1, 1, 2, 2, 3, 3, 3, 4, 5][below(12)]]);
    });
    answers.push(answer(() => cu.cuCtxSynchronize()));

    const clash = (a, b) => (a.writes || b.writes) && a.at < b.at + b.length && b.at < a.at + a.length;
    const hasRace = operations.some((later, i) =>
      operations
        .slice(0, i)
        .some((each) => !later.after.has(each) && each.uses.some((a) => later.uses.some((b) => clash(a, b)))),
    );
    const found = answers.find((each) => each !== 'SUCCESS') ?? 'SUCCESS';
    expect(found, `round ${round}`).toBe(hasRace ? 'CU_SIM_COPY_RACE' : 'SUCCESS');
    tally[found]++;
  }
  expect(Math.min(...Object.values(tally))).toBeGreaterThan(50);
});

describe('what copies and fills write', () => {
  test.each(
    Object.entries({
      'a fill': ({ cu }, to, byteCount) => cu.cuMemsetD8(to, 0, byteCount),
      'an upload': ({ cu }, to, byteCount) => cu.cuMemcpyHtoD(to, new Uint8Array(16), byteCount),
      'a copy of memory that is partly written'({ cu }, to, byteCount) {
        const from = cu.cuMemAlloc(16);
        cu.cuMemsetD8(from, 0, byteCount);
        cu.cuMemcpyDtoD(to, from, 16);
      },
      'a 2D copy': ({ cu, zeros }, to, byteCount) => cu.cuMemcpy2D(rows(to, zeros(), byteCount)),
    }),
  )('%s counts for its own bytes only', (_, write) => {
    const [b] = benches;
    const answers = [16, 12].map((byteCount) => {
      const [data, out] = [b.cu.cuMemAlloc(64), b.zeros()];
      write(b, data, byteCount);
      b.launch('twice', null, out, { second: data });
      return answer(() => b.cu.cuCtxSynchronize());
    });
    expect(answers).toEqual(['SUCCESS', 'CU_SIM_UNINITIALIZED']);
  });
});

describe('a kernel that spins', () => {
  const few = benches.slice(0, 6);
  const spin = ({ launch, zeros }, stream, flag = zeros()) =>
    launch('receive', stream, zeros(), { second: flag, block: 1 });

  test('is a deadlock if what would free it is queued behind it, and not if that is on another stream', () => {
    const setting = (side) => (b) => {
      const flag = b.zeros();
      spin(b, b.first, flag);
      b.cu.cuMemsetD32Async(flag, 1, 1, b[side]);
      b.cu.cuStreamSynchronize(b.first);
    };
    expect(['first', 'second'].map((side) => answersOf(setting(side), few))).toEqual([
      ['CU_SIM_DEADLOCK'],
      ['SUCCESS'],
    ]);
  });

  test('is a deadlock beside another that spins, and not if they take turns', () => {
    const pair = (parities) => (b) => {
      const turn = b.zeros();
      for (const [i, n] of parities.entries()) b.launch('alternate', [b.first, b.second][i], turn, { n, block: 1 });
    };
    expect([answersOf(pair([1, 1]), few), answersOf(pair([1, 0]), few)]).toEqual([['CU_SIM_DEADLOCK'], ['SUCCESS']]);
  });

  test('outlasts queries, since the program may yet free it', () => {
    const [b] = benches;
    const [stream, flag] = [b.stream(), b.zeros()];
    spin(b, stream, flag);
    expect(Array.from({ length: 15 }, () => b.cu.cuStreamQuery(stream))).not.toContain(true);
    b.cu.cuMemsetD32Async(flag, 1, 1, b.stream());
    expect(answer(() => b.cu.cuCtxSynchronize())).toBe('SUCCESS');
  });

  test.runIf(thorough)('is a deadlock once queries have gone on for long with nothing more queued', () => {
    const [b] = benches;
    const stream = b.stream();
    spin(b, stream);
    const poll = () => {
      while (!b.cu.cuStreamQuery(stream));
    };
    expect(answer(poll)).toBe('CU_SIM_DEADLOCK');
  });

  test('is a deadlock when the program ends', () => {
    const b = bench({});
    spin(b, null);
    expect(answer(() => b.cu.dispose())).toBe('CU_SIM_DEADLOCK');
  });
});

describe('the timeline', () => {
  function traced(seed: number) {
    const { cu, launch, stream, link, mark, host } = bench({ seed, trace: true, devices: 2 });
    const [first, second] = [stream(), stream()];
    const data = cu.cuMemAllocAsync(256, first);
    cu.cuMemcpyHtoDAsync(data, host, 256, first);
    const start = mark(first);
    launch('_ZN4demo5clearIfEEvPT_Pii', first, data, { block: 64 });
    const end = mark(first);
    link(first, second);
    cu.cuMemsetD32Async(data, 1, 8, second);
    cu.cuMemFreeAsync(data, second);
    cu.cuCtxSynchronize();
    const launchMs = cu.cuEventElapsedTime(start, end);
    cu.cuCtxCreate(0, 1);
    cu.cuMemcpyDtoH(new Uint8Array(4), cu.cuMemAlloc(4), 4);
    const { traceEvents } = JSON.parse(JSON.stringify(cu.trace()));
    cu.dispose();
    return { first, second, launchMs, of: (phase) => traceEvents.filter(({ ph }) => ph === phase) };
  }

  test('has a process for each context, a track for each stream, and a slice for each operation', () => {
    const { first, second, launchMs, of } = traced(0);
    const names = new Map(of('M').map(({ pid, tid, args }) => [`${pid} ${tid}`, args.name]));
    const [here, a, b] = ['context 1 (device 0)', ...[first, second].map((each) => `stream 0x${each.toString(16)}`)];
    const slices = of('X');
    expect(
      slices.map(({ pid, tid, name, args }) => [names.get(`${pid} 0`), names.get(`${pid} ${tid}`), name, args.bytes]),
    ).toEqual([
      [here, a, 'allocation', 256],
      [here, a, 'copy from the host to device 0', 256],
      [here, a, 'demo::clear<float>', undefined],
      [here, b, 'fill', 32],
      [here, b, 'free', 256],
      ['context 2 (device 1)', 'the NULL stream', 'copy from device 1 to the host', 4],
    ]);
    expect(slices[2].args).toMatchObject({ grid: [1, 1, 1], block: [64, 1, 1] });
    expect(slices[2].dur).toBeGreaterThan(0);
    expect(slices[2].dur).toBeLessThanOrEqual(1000 * launchMs + 0.001);
    for (const [i, { ts }] of slices.slice(1).entries())
      expect(ts + 1e-6).toBeGreaterThan(slices[i].ts + slices[i].dur);
  });

  test('has an arrow from the work before an event to the work that waited for it', () => {
    const { of } = traced(3);
    const within = (end) =>
      of('X').find(({ tid, ts, dur }) => tid === end.tid && ts < end.ts && end.ts < ts + dur).name;
    expect([...of('s'), ...of('f')].map((end) => [end.id, within(end)])).toEqual([
      [1, 'demo::clear<float>'],
      [1, 'fill'],
    ]);
  });
});
