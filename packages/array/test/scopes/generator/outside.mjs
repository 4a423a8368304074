// All that reaches an array's memory from outside the array operations: the host, kernels, the driver and other holders.

import { kernelDTypes } from '../user-operations.mjs';
import { smallWholes, unknown } from './facts.mjs';
import { list, sizeOf } from './shapes.mjs';

export const isDense = ({ isContiguous, shape }) => isContiguous && sizeOf(shape) > 0;

/** Reads a value back, in any of the ways that the place allows. */
export function read(b, value = b.random.chance(0.5) ? b.find() : b.random.recent(b.readable())) {
  if (!value || b.place.capture) return;
  const args = b.args([`{ ${value.text} }`], { tolerance: value.tolerance });
  const blocking = `read(${args});`;
  // A large copy goes in pieces, and the driver calls of other statements could come between them.
  const later = sizeOf(value.shape) <= 1024 ? `readAsync(${args});` : blocking;
  const awaited = b.place.canAwait ? `await readAsync(${args});` : blocking;
  const text = b.random.oneOf([blocking, blocking, later, awaited]);
  b.emit(text, { simpler: [blocking] });
}

export function hostWrite(b) {
  const target = b.target();
  if (!target || b.place.capture) return;
  const args = b.args([`hostData(${sizeOf(target.shape)}, '${target.dtype}', ${b.random.between(0, 99)})`]);
  const isAwaited = b.place.canAwait && b.random.chance(0.5);
  b.emit(isAwaited ? `await ${target.text}.write(${args});` : `${target.text}.writeSync(${args});`);
  b.wrote(target, smallWholes);
}

/** The kernel and arguments of a launch that reads one array and writes another, or the same. */
export function launchArguments(b) {
  const input = b.find((value) => isDense(value) && kernelDTypes.includes(value.dtype));
  if (!input) return undefined;
  const { dtype, shape, memory } = input;
  const count = sizeOf(shape);
  const isApart = (value) => value.memory !== memory && value.dtype === dtype && sizeOf(value.shape) >= count;
  const output = b.target((value) => isDense(value) && (value === input || isApart(value))) ?? b.input(shape, dtype);
  const facts = b.factsOf(input);
  b.wrote(output, { ...facts, bound: facts.bound + 1 });
  return { kernel: `addOne.${dtype}`, count, args: `${output.text}, ${input.text}, ${count}` };
}

/** Launches are not ordered with each other across streams, so those of a program are all on one. */
export function launch(b) {
  const { capture, batch, isFork } = b.place;
  const call = !batch && !isFork && launchArguments(b);
  if (!call) return;
  if (capture) capture.hasLaunch = true;
  const stream = capture ? undefined : b.style.launchStream;
  b.emit(`${call.kernel}.launch(${b.args([], { threads: call.count, stream })}, ${call.args});`);
}

export function takePointer(b) {
  const value = !b.place.capture && b.find(isDense);
  if (!value) return undefined;
  const taken = { text: b.variable('p'), value };
  b.pointers.push(taken);
  b.emit(`${taken.text} = ${value.text}.pointer;`, { defines: [taken.text] });
  return taken;
}

/** Reads or writes through a pointer that was taken before, where the library cannot see. */
export function usePointer(b, taken = b.random.oneOf(b.pointers)) {
  if (b.place.capture || b.place.batch || !b.readable().includes(taken?.value)) return;
  const { text, value } = taken;
  const { shape, dtype } = value;
  const use = value.isWritable ? b.random.oneOf(['read', 'read', 'write', 'fill']) : 'read';
  if (use === 'read') {
    b.emit(`rawRead({ ${text} }, ${sizeOf(shape)}, '${dtype}');`);
  } else if (use === 'write') {
    b.emit(`rawWrite(${text}, hostData(${sizeOf(shape)}, '${dtype}', ${b.random.between(0, 99)}));`);
    b.wrote(value, smallWholes);
  } else {
    b.emit(`rawFill(${text}, 1, ${value.text}.byteLength);`);
    b.wrote(value, unknown);
  }
}

const bufferDTypes = ['uint8', 'int32', 'int64', 'float32', 'float64'];

/** Wraps a new buffer of any kind, or wraps one a second time. */
export function wrap(b) {
  const { random } = b;
  if (b.place.capture) return undefined;
  let buffer = random.chance(0.3) && random.oneOf(b.buffers);
  if (!buffer) {
    const { shape } = b.any();
    if (sizeOf(shape) === 0) return undefined;
    const dtype = random.oneOf(b.style.dtypes.filter((each) => bufferDTypes.includes(each))) ?? 'float32';
    const kind = random.oneOf(['device', 'device', 'pinned', 'managed']);
    buffer = { text: b.variable('b'), kind, shape, dtype, memory: { facts: smallWholes } };
    b.buffers.push(buffer);
    const data = `hostData(${sizeOf(shape)}, '${dtype}', ${random.between(0, 99)})`;
    b.anywhere(() => b.emit(`${buffer.text} = ${kind}Buffer(${data});`, { defines: [buffer.text] }));
  }
  const { text, shape, dtype, memory } = buffer;
  return b.define(`cu.wrap(${text}, { shape: ${list(shape)} })`, { shape, dtype, memory });
}

/** Reads, writes or disposes of a wrapped buffer itself. */
export function useBuffer(b, buffer = b.random.oneOf(b.buffers)) {
  const { random } = b;
  if (!buffer || b.place.capture || b.place.batch) return;
  const { text, kind, memory } = buffer;
  if (random.chance(0.1)) {
    b.emit(`${text}.dispose();`);
    b.buffers = b.buffers.filter((each) => each !== buffer);
    b.forget((value) => value.memory === memory);
  } else if (random.chance(0.5)) {
    b.emit(`readBuffer({ ${text} });`);
  } else {
    const item = buffer.dtype === 'int64' ? '5n' : '5';
    b.emit(kind === 'device' ? `${text}.fill(${item});` : `rawSynchronize(); ${text}.array.fill(${item});`);
  }
}

export function share(b) {
  const x = b.find();
  if (!x || b.place.capture || b.buffers.some(({ memory }) => memory === x.memory)) return;
  b.view(x, `cu.NDArray.adopt(${x.text}.share())`, { isContiguous: x.isContiguous });
}

/** Records events and waits, on the device or on the host. */
export function wait(b) {
  const { random } = b;
  if (b.place.capture) return;
  const [first, second] = random.shuffled(['s1', 's2']);
  const blocking = [
    `${first}.waitFor(event.record());`,
    `${first}.waitFor(event.record(${second}));`,
    'event.record().synchronize();',
    `${first}.synchronize();`,
    'context.synchronize();',
  ];
  const awaited = ['await null;', 'await event.record().done();', `await ${first}.done();`, 'await context.done();'];
  b.emit(random.oneOf(b.place.canAwait && random.chance(0.6) ? awaited : blocking));
}

export function keep(b) {
  const value = b.random.recent(b.readable().filter(({ scope }) => scope));
  if (!value) return;
  b.emit(`cu.keep(${value.text});`);
  Object.assign(value, { scope: undefined, isUsed: false });
}

/** Disposes of an array early, most often one that others have been computed from. */
export function dispose(b) {
  const value = b.find(({ isUsed }) => isUsed);
  if (!value) return;
  b.emit(`${value.text}.dispose();`);
  b.forget((each) => each === value);
  if (b.random.chance(0.15)) b.emit(`refused(() => ${value.text}.copy());`);
}

/** A call that is wrong, which must throw at once and change nothing. */
export function mistake(b) {
  const { text, shape } = b.any();
  const calls = [
    `${text}.reshape([${sizeOf(shape) + 1}])`,
    `${text}.sum({ axis: ${shape.length} })`,
    `${text}.take([${sizeOf(shape)}])`,
    `${text}.broadcastTo(${list([2, ...shape])}).fill(1)`,
    `${text}.copy().assign(cu.zeros(${list([...shape, 2, 3])}))`,
    `${text}.astype('float32').bitwiseNot()`,
  ];
  b.emit(`refused(() => cu.scope(() => void ${b.random.oneOf(calls)}));`);
}
