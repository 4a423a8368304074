// Runs a traced function over lists of host values.

import { DeviceBuffer } from '@cu/context';
import { globalIndex, kernel, when } from '@cu/kernel';
import { libraryKernel } from '@cu/kernel/internal';
import { made, traced } from './assembly.ts';

const carriers = {
  float64: Float64Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
};

/** A type that holds every value of `type`. */
const carrierOf = (type) => (type.endsWith('int64') ? type : 'float64');

/**
 * Gives `fn` each row of arguments, which have the `types`, in a thread of its own. It returns an object of traced
 * values, and this the same object with a list for each: of booleans, of bigints for 64-bit integers, or of numbers.
 */
export function evaluate(types, rows, fn) {
  const count = rows.length;
  let outputs = [];
  const params = ['uint64*', ...types.map((type) => `const ${carrierOf(type)}*`)];
  const evaluator = libraryKernel('evaluate', params, (out, ...columns) => {
    const i = globalIndex();
    when(i.lt(count), () => {
      outputs = Object.entries(fn(...columns.map((column, k) => column.at(i).to(types[k]))));
      for (const [k, [, value]] of outputs.entries()) {
        const carrier = carrierOf(value.type);
        out.cast(carrier).set(i.add(k * count), value.to(carrier));
      }
    });
  });
  traced.push(evaluator.ptx);
  made.push(evaluator);
  const columns = types.map((type, k) => DeviceBuffer.from(carriers[carrierOf(type)].from(rows, (row) => row[k])));
  using out = DeviceBuffer.alloc(outputs.length * count, 'uint64');
  evaluator.launch({ threads: count }, out, ...columns);
  for (const column of columns) column.dispose();
  const { buffer } = out.dataSync();
  const listOf = ({ type }, k) =>
    Array.from(new carriers[carrierOf(type)](buffer, 8 * k * count, count), (x) => (type === 'bool' ? x === 1 : x));
  return Object.fromEntries(outputs.map(([name, value], k) => [name, listOf(value, k)]));
}

/** Launches a kernel whose one parameter is memory that starts as `initial`, and returns what that then holds. */
export function run(size, type, initial, body, options) {
  const tested = kernel('tested', [`${type}*`], body, options);
  traced.push(tested.ptx);
  made.push(tested);
  using memory = typeof initial === 'number' ? DeviceBuffer.zeros(initial, type) : DeviceBuffer.from(initial);
  tested.launch(size, memory);
  return [...memory.dataSync()];
}
