import { Context, CudaEvent, Device, DeviceBuffer, PinnedBuffer, Stream } from '@cu/context';
import { codeOf, errorOf } from '@cu/testing';
import { describe, expect } from 'vitest';
import { simulated, test } from './fixture.ts';

const kinds = [
  { Class: DeviceBuffer, make: (context) => DeviceBuffer.zeros(4, 'int32', { context }), use: (it) => it.dataSync() },
  { Class: PinnedBuffer, make: (context) => PinnedBuffer.alloc(4, 'int32', { context }), use: (it) => it.share() },
  { Class: Stream, make: (context) => new Stream({ context }), use: (it) => it.synchronize() },
  { Class: CudaEvent, make: (context) => new CudaEvent({ context }), use: (it) => it.record() },
  { Class: Context, make: (context) => context.device.createContext(), use: (it) => it.memory() },
].map((kind) => ({ name: kind.Class.name.replace('_', ''), ...kind }));

describe.for(kinds)('a $name', ({ name, Class, make, use }) => {
  test('can be disposed twice, and then not used', ({ context }) => {
    const thing = make(context);
    use(thing);
    thing.dispose();
    thing[Symbol.dispose]();

    expect([thing.disposed, codeOf(() => use(thing))]).toEqual([true, 'CU_DISPOSED']);
  });

  test('can be adopted any number of times while a holder lives', ({ context }) => {
    const first = make(context);
    const token = structuredClone(first.share());
    const second = Class.adopt(token);
    first.dispose();
    const third = Class.adopt(token);
    second.dispose();
    use(third);
    third.dispose();

    expect(codeOf(() => Class.adopt(token))).toBe('CU_DISPOSED');
  });

  test('is held by its transfer token, for one adoption', ({ context }) => {
    const thing = make(context);
    const token = thing.transfer();
    expect(errorOf(() => use(thing)).message).toContain('transferred');

    using adopted = Class.adopt(structuredClone(token));
    use(adopted);
    expect(errorOf(() => Class.adopt(token)).message).toContain('already been adopted');
  });

  test('is adopted only from its own kind of token', ({ context }) => {
    using thing = make(context);
    const Other = Class === Stream ? CudaEvent : Stream;

    expect(errorOf(() => Other.adopt(thing.share())).message).toContain(`Use ${name}.adopt`);
    expect(errorOf(() => structuredClone(thing)).message).toContain('share()');
    expect(errorOf(() => Class.adopt({})).message).toContain('share()');
    expect(errorOf(() => Class.adopt(JSON.parse(JSON.stringify(thing.share())))).message).toContain('JSON');
  });
});

describe.for(kinds.slice(0, 4))('the context of a $name', ({ Class, make, use }) => {
  test('takes it along when it ends, and its successor is untouched', () => {
    const old = Device.get(0).createContext();
    const stale = make(old);
    const token = stale.share();
    old.dispose();
    using context = Device.get(0).createContext();
    const fresh = make(context);
    const witness = DeviceBuffer.from(Int32Array.of(1, 2, 3, 4), { context });

    expect([codeOf(() => use(stale)), codeOf(() => Class.adopt(token))]).toEqual(['CU_DISPOSED', 'CU_DISPOSED']);
    stale.dispose();
    old.destroy();
    use(fresh);
    expect(witness.dataSync()).toEqual(Int32Array.of(1, 2, 3, 4));
    expect(context.id).not.toBe(old.id);
  });

  test('is held by an adopted one, and only borrowed through .context', () => {
    const context = Device.get(0).createContext();
    const made = make(context);
    const adopted = Class.adopt(made.share());
    context.dispose();
    adopted.context.dispose();
    use(made);

    adopted.dispose();
    expect(made.disposed).toBe(true);
  });
});

test('the primary context lasts until its last holder goes', ({ cu }) => {
  const device = Device.get(0);
  const [first, second] = [device.primaryContext(), device.primaryContext()];
  const buffer = DeviceBuffer.from(Int32Array.of(5), { context: first });
  first.dispose();
  first.dispose();

  expect([second.id, buffer.dataSync()]).toEqual([first.id, Int32Array.of(5)]);
  second.dispose();
  expect(cu.cuDevicePrimaryCtxGetState(device.handle)[1]).toBe(false);
});

test("ending our hold on the primary context spares foreign code's", ({ cu }) => {
  const device = Device.get(0);
  const theirs = cu.cuDevicePrimaryCtxRetain(device.handle);
  const id = cu.cuCtxGetId(theirs);
  const ours = device.primaryContext();
  const buffer = DeviceBuffer.zeros(1, 'int8', { context: ours });
  ours.destroy();

  expect([buffer.disposed, cu.cuCtxGetId(theirs)]).toEqual([true, id]);
  cu.cuDevicePrimaryCtxRelease(device.handle);
});

test('destroy ends a context whoever holds it', ({ context }) => {
  const other = Context.adopt(context.share());
  const unadopted = new Stream({ context }).transfer();
  context.destroy();

  expect([other.disposed, codeOf(() => Stream.adopt(unadopted))]).toEqual([true, 'CU_DISPOSED']);
  other.dispose();
});

test('ending a context frees its pool memory', simulated, () => {
  using witness = Device.get(0).createContext();
  const { freeBytes } = witness.memory();
  const context = Device.get(0).createContext();
  const kept = DeviceBuffer.zeros(32 << 20, 'uint8', { context });
  expect(witness.memory().freeBytes).toBeLessThanOrEqual(freeBytes - kept.byteLength);

  context.dispose();
  expect(witness.memory().freeBytes).toBe(freeBytes);
});
