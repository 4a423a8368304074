// Every collective against host arithmetic, for whichever ranks of a communicator this thread has.

import assert from 'node:assert/strict';
import * as cu from '@cu/array';
import { DeviceBuffer, Graph } from '@cu/context';
import { group } from '@cu/nccl';
import { Queue } from '@cu/queue';

export const range = (count, fn) => Array.from({ length: count }, (_, index) => fn(index));
/** Small enough that every dtype holds the sums and products of four ranks. */
const itemOf = (rank, index) => 1 + ((rank * rank + index) % 3);
const combine = {
  sum: (values) => values.reduce((a, b) => a + b),
  prod: (values) => values.reduce((a, b) => a * b),
  min: (values) => Math.min(...values),
  max: (values) => Math.max(...values),
  mean: (values) => combine.sum(values) / values.length,
};

export async function exercise(ranks, { length = 8, dtypes = ['float32'] } = {}) {
  const [{ size }] = ranks;
  const of = (rank) => range(length, (index) => itemOf(rank, index));
  const reduced = (op) => range(length, (index) => combine[op](range(size, (rank) => itemOf(rank, index))));
  const last = size - 1;
  const part = length / size;

  const check = (name, dtype, call, expected) =>
    cu.scope(async () => {
      const inputs = ranks.map(({ rank, context }) => cu.array(of(rank), dtype, { context }));
      const results = group(() => ranks.map((comm, index) => call(comm, inputs[index])));
      for (const [index, { rank }] of ranks.entries()) {
        assert.deepEqual(
          await results[index].toArray({ as: 'number' }),
          expected(rank),
          `${name}, ${dtype}, rank ${rank}`,
        );
      }
    });

  for (const dtype of dtypes) {
    for (const op of Object.keys(combine).filter((op) => op !== 'mean' || dtype.includes('float'))) {
      await check(
        `allReduce ${op}`,
        dtype,
        (comm, x) => comm.allReduce(x, { op }),
        () => reduced(op),
      );
    }
    const cases = {
      'allReduce to out': [(comm, x) => comm.allReduce(x, { out: cu.emptyLike(x) }), () => reduced('sum')],
      'allReduce of a reversed view': [(comm, x) => comm.allReduce(x.flip()), () => reduced('sum').reverse()],
      reduce: [
        (comm, x) => comm.reduce(x, { root: last, op: 'max' }),
        (rank) => (rank === last ? reduced('max') : of(rank)),
      ],
      broadcast: [(comm, x) => comm.broadcast(x, { root: last }), () => of(last)],
      allGather: [(comm, x) => comm.allGather(x), () => range(size, of).flat()],
      'allGather in place': [
        (comm, x) => comm.allGather(x.slice([comm.rank * part, (comm.rank + 1) * part]), { out: x }),
        () => range(length, (index) => itemOf(Math.floor(index / part), index)),
      ],
      reduceScatter: [
        (comm, x) => comm.reduceScatter(x),
        (rank) => reduced('sum').slice(rank * part, (rank + 1) * part),
      ],
      'reduceScatter over its own operand': [
        (comm, x) => comm.reduceScatter(x, { out: x.slice([Math.sign(last), Math.sign(last) + part]) }),
        (rank) => reduced('sum').slice(rank * part, (rank + 1) * part),
      ],
      'a ring of sends': [
        (comm, x) => {
          comm.send(x, (comm.rank + 1) % size);
          return comm.receive(cu.emptyLike(x), (comm.rank + last) % size);
        },
        (rank) => of((rank + last) % size),
      ],
      'nothing at all': [(comm, x) => comm.allReduce(x.slice([0, 0])), () => []],
    };
    for (const [name, [call, expected]] of Object.entries(cases)) await check(name, dtype, call, expected);
  }

  const buffers = ranks.map(({ rank, context }) => DeviceBuffer.from(Int32Array.from(of(rank)), { context }));
  const gathered = group(() => ranks.map((comm, index) => comm.allGather(buffers[index])));
  for (const buffer of gathered) assert.deepEqual(await buffer.data(), Int32Array.from(range(size, of).flat()));
  for (const buffer of [...buffers, ...gathered]) buffer.dispose();
}

/** For a thread with one rank: collectives among other work, in a queue and in a graph. */
export function exerciseOrder(comm) {
  const { rank, size, context } = comm;
  return context.run(async () => {
    const total = (size * (size - 1)) / 2;
    const x = cu.full(4, rank, 'float64');
    const step = () => void comm.allReduce(x.add(1, { out: x }));
    let expected = total + size;
    const queue = new Queue();
    queue.submit(step);
    queue.host(async () =>
      assert.deepEqual(
        await x.toArray(),
        range(4, () => expected),
      ),
    );
    await queue.done();
    queue.dispose();

    const graph = Graph.capture(step);
    for (let round = 0; round < 3; round++) {
      graph.launch();
      expected = (expected + 1) * size;
    }
    await comm.done();
    assert.deepEqual(
      x.toArraySync(),
      range(4, () => expected),
    );
    graph.dispose();
    x.dispose();
  });
}
