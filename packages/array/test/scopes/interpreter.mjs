// Runs the source of a program on a machine of its own, and notes all that the program can see.

import * as cu from '@cu/array';
import { CudaEvent, DeviceBuffer, Graph, ManagedBuffer, PinnedBuffer, Stream } from '@cu/context';
import { Batch } from '@cu/queue';
import { withMachine } from '@cu/test';
import { Random } from './generator/random.mjs';
import { sizeOf } from './generator/shapes.mjs';
import { dataFrom, emptyData, hostData, numbersOf } from './host-data.mjs';
import { variablesIn } from './program.mjs';
import { operations } from './user-operations.mjs';

/**
 * @typedef {object} Observation
 * @property {string} label What was looked at.
 * @property {string} outcome The dtype and layout of what was read, or the code of the error.
 * @property {ArrayLike<number | bigint>} [numbers]
 * @property {number} [tolerance]
 */

/** What a program throws on purpose. */
const planned = new Error('The program throws this on purpose.');

/** The errors that belong to an array, and that its reads throw. Any other ends the run. */
const readErrors = ['CU_INDEX_OUT_OF_RANGE', 'CU_INVALID_ARGUMENT'];

/** Gives `{ observations }`, or `{ error }` if the program threw, leaked or had a finding. */
export async function interpret(source, { isFused, seed }) {
  const before = process.env.CU_FUSION;
  process.env.CU_FUSION = isFused ? '1' : '0';
  try {
    let observations;
    await withMachine({ seed }, async (machine) => {
      observations = await observe(source, machine);
    });
    return { observations };
  } catch (error) {
    return { error };
  } finally {
    if (before === undefined) delete process.env.CU_FUSION;
    else process.env.CU_FUSION = before;
  }
}

async function observe(source, { context, cu: driver }) {
  const observations = [];
  const ordering = { s1: new Stream(), s2: new Stream({ nonBlocking: true }), event: new CudaEvent() };
  const names = {
    cu,
    Graph,
    context,
    ...ordering,
    ...operations,
    ...makers,
    ...control,
    ...observers(driver, observations),
  };
  const variables = variablesIn(source);
  const declarations = variables.map((name) => `let ${name};`).join(' ');
  const body = `${declarations} return (async () => {\n${source}\nreturn { ${variables} };\n})();`;
  const made = Object.entries(await new Function(...Object.keys(names), body)(...Object.values(names)));

  const settled = await Promise.all(observations);
  const holders = made.filter(([, value]) => value?.dispose);
  const live = holders.filter(([, holder]) => !holder.disposed).map(([name]) => name);
  for (const holder of [...holders.map(([, value]) => value), ...Object.values(ordering)]) holder.dispose();
  return [...settled, { label: 'what is not disposed at the end', outcome: live.join(', ') }];
}

const makers = {
  hostData,
  input: (shape, dtype, seed, kind) => cu.fromBytes(hostData(sizeOf(shape), dtype, seed, kind), dtype, { shape }),
  /** Whole numbers from `low` up to `high`. */
  indices(shape, dtype, low, high) {
    const random = new Random(high + sizeOf(shape));
    const data = dataFrom(sizeOf(shape), dtype, () => random.between(low, high - 1));
    return cu.fromBytes(data, dtype, { shape });
  },
  deviceBuffer: (data) => DeviceBuffer.from(data),
  managedBuffer: (data) => ManagedBuffer.from(data),
  pinnedBuffer(data) {
    const buffer = PinnedBuffer.alloc(data.length, data.constructor.name.replace(/Big|Array/g, '').toLowerCase());
    buffer.array.set(data);
    return buffer;
  },
};

/** The calls that look at memory, each of which adds to `observations`. The `raw` ones go straight to the driver. */
function observers(driver, observations) {
  const rawSynchronize = () => driver.cuCtxSynchronize();
  const raw = (call) => {
    rawSynchronize();
    call();
    rawSynchronize();
  };
  const valuesOf = (label, { dtype, shape, strides }, tolerance) => {
    const outcome = shape ? `${dtype} of shape [${shape}] and strides [${strides}]` : dtype;
    return (data) => ({ label, outcome, numbers: numbersOf(data, dtype), tolerance });
  };
  const failureOf = (label) => (error) => {
    if (!readErrors.includes(error.code)) throw error;
    return { label, outcome: error.code };
  };
  const note = (label, from, fetch, tolerance) => {
    try {
      observations.push(valuesOf(label, from, tolerance)(fetch()));
    } catch (error) {
      observations.push(failureOf(label)(error));
    }
  };

  return {
    read(named, { tolerance, stream } = {}) {
      const [[label, x]] = Object.entries(named);
      note(label, x, () => x.dataSync({ stream }), tolerance);
    },
    readAsync(named, { tolerance, stream } = {}) {
      const [[label, x]] = Object.entries(named);
      const observation = x.data({ stream }).then(valuesOf(label, x, tolerance), failureOf(label));
      // The run may end by another error before anything awaits this.
      observation.catch(() => {});
      observations.push(observation);
      return observation;
    },
    readBuffer(named) {
      const [[label, buffer]] = Object.entries(named);
      if (buffer.array) rawSynchronize();
      note(label, { dtype: buffer.dtype }, () => buffer.array?.slice() ?? buffer.dataSync());
    },
    rawRead(named, count, dtype) {
      const [[label, pointer]] = Object.entries(named);
      const data = emptyData(count, dtype);
      raw(() => driver.cuMemcpyDtoH(data, pointer, data.byteLength));
      note(label, { dtype }, () => data);
    },
    rawWrite: (pointer, data) => raw(() => driver.cuMemcpyHtoD(pointer, data, data.byteLength)),
    rawFill: (pointer, byte, byteLength) => raw(() => driver.cuMemsetD8(pointer, byte, byteLength)),
    rawSynchronize,
    refused(call) {
      let outcome = 'no error';
      try {
        call();
      } catch (error) {
        outcome = error.code ?? error.message;
      }
      observations.push({ label: String(call), outcome });
    },
  };
}

function ignorePlanned(error) {
  if (error !== planned) throw error;
}

const control = {
  planned,
  /** Calls a function that throws `planned`, or rejects with it. */
  throwing(call) {
    try {
      return call().catch(ignorePlanned);
    } catch (error) {
      return ignorePlanned(error);
    }
  },
  launched(graph, options) {
    graph.launch(options);
    return true;
  },
  withBatch(fill) {
    const batch = new Batch();
    try {
      fill(batch);
    } finally {
      batch.dispose();
    }
  },
  /** Runs tasks side by side. When each has ended or awaits `turn(number)`, the one with the least number goes on. */
  async interleave(...tasks) {
    const waiting = [];
    let unfinished = tasks.length;
    const advance = () => {
      if (waiting.length === unfinished)
        waiting
          .sort((a, b) => b.number - a.number)
          .pop()
          ?.resume();
    };
    const turn = (number) =>
      new Promise((resume) => {
        waiting.push({ number, resume });
        advance();
      });
    const run = async (task) => {
      await task(turn);
      unfinished--;
      advance();
    };
    await Promise.all(tasks.map(run));
  },
};
