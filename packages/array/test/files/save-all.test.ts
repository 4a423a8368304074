import * as fs from 'node:fs';
import * as cu from '@cu/array';
import { Graph } from '@cu/context';
import { describe, expect } from 'vitest';
import { common, contentsOf, expectError, recorded, test } from './fixture.ts';

test('writes the bytes that the safetensors package does', async ({ at }) => {
  await cu.saveAll(at('a.safetensors'), common(), { metadata: { format: 'np' } });
  expect(fs.readFileSync(at('a.safetensors'))).toEqual(fs.readFileSync(recorded('all.safetensors')));

  const all = common();
  const arrays = Object.fromEntries(['float32', '__proto__', 'int64'].map((name) => [name, all[name]]));
  await cu.saveAll(at('model.safetensors.index.json'), arrays, { shardBytes: 28 });
  const written = fs.readdirSync(at('')).filter((name) => name.startsWith('model'));
  expect(written).toHaveLength(3);
  for (const name of written) expect(fs.readFileSync(at(name))).toEqual(fs.readFileSync(recorded(name)));
});

describe.for([
  ['a.safetensors', {}],
  ['a.safetensors.index.json', { shardBytes: 40 }],
  ['a.npz', {}],
  ['a.npz', { compress: true }],
])('%s with %o', ([file, options]) => {
  test('has the values of any view at the call', async ({ at }) => {
    const x = cu.arange(12, 'float32').reshape([3, 4]);
    const views = { x, T: x.T, flipped: x.flip(), wide: x.slice(0).broadcastTo([2, 4]) };
    const expected = contentsOf({ ...common(), ...views, sum: x.add(1) });
    const arrays = { ...common(), ...views, sum: x.add(1) };
    const saving = cu.saveAll(at(file), arrays, options);
    x.fill(0);
    for (const array of Object.values(arrays)) array.dispose();
    await saving;
    expect(contentsOf(await cu.loadAll(at(file)))).toEqual(expected);
  });

  test('may be empty', async ({ at }) => {
    await cu.saveAll(at(file), {}, options);
    expect(await cu.loadAll(at(file))).toEqual({});
  });

  test('stays as it was if a save fails or is aborted', async ({ at }) => {
    const [a, b] = [cu.arange(5), cu.arange(5)];
    await cu.saveAll(at(file), { a, b }, options);
    const onDisk = () => fs.readdirSync(at('')).map((name) => [name, fs.readFileSync(at(name))]);
    const before = onDisk();

    const bad = a.take(cu.array([0, 1, 2, 3, 9], 'int32'));
    await expectError(cu.saveAll(at(file), { a: a.add(1), b: bad }, options), 'CU_INDEX_OUT_OF_RANGE', '9');
    const controller = new AbortController();
    const saving = cu.saveAll(at(file), { a: a.add(1), b }, { ...options, signal: controller.signal });
    controller.abort('enough');
    await expect(saving).rejects.toBe('enough');
    await expectError(cu.saveAll(at(`no/${file}`), { a }, options), 'CUDA_ERROR_FILE_NOT_FOUND', 'cannot write');
    expect(onDisk()).toEqual(before);
  });
});

test(
  'arrays with no room for copies keep their values',
  async ({ at }) => {
    const ramp = new Int32Array(3 << 20).map((_, i) => i);
    const arrays = { a: cu.array(ramp), b: cu.array(ramp), c: cu.array(ramp) };
    const saving = cu.saveAll(at('a.safetensors'), arrays);
    for (const x of Object.values(arrays)) x.slice(-1).fill(-1);
    await saving;
    const file = fs.readFileSync(at('a.safetensors'));
    const thrice = Buffer.concat(Array(3).fill(Buffer.from(ramp.buffer)));
    expect(Buffer.compare(file.subarray(-thrice.length), thrice)).toBe(0);
  },
  { machine: { backend: 'sim', memoryBytes: 70 << 20 } },
);

test('a .safetensors file takes names that are not safe in a zip', async ({ at }) => {
  const x = cu.array([1]);
  for (const name of ['../x', '/x', 'a/../../x', 'a\\b', 'c:x', 'a\0']) {
    await expectError(cu.saveAll(at('a.npz'), { [name]: x }), 'CU_INVALID_ARGUMENT', 'safe as paths');
    await cu.saveAll(at('a.safetensors'), { [name]: x });
    expect(Object.keys(await cu.loadAll(at('a.safetensors')))).toEqual([name]);
  }
  const names = ['', '..', 'a/', 'x.npy', 'then'];
  await cu.saveAll(at('a.npz'), Object.fromEntries(names.map((name) => [name, x])));
  expect(Object.keys(await cu.loadAll(at('a.npz')))).toEqual(names);
});

test('refuses bad arguments, and a capture, before it writes', async ({ at }) => {
  const [path, x] = [at('a.safetensors'), cu.array([1])];
  const mistakes = [
    [[at('a.bin'), { x }], 'ends in'],
    [[path, x], 'plain object'],
    [[path, new Map([['x', x]])], 'Object.fromEntries'],
    [[path, { x, steps: 3 }], '"steps"'],
    [[path, { __metadata__: x }], 'another name'],
    [[path, { '\ud800': x }], 'Unicode'],
    [[path, { x }, { compress: true }], 'no option "compress"'],
    [[path, { x }, { metadata: { steps: 3 } }], 'strings'],
    [[`${path}.index.json`, { x }, { shardBytes: 0 }], 'shardBytes'],
  ];
  for (const [args, text] of mistakes) await expectError(cu.saveAll(...args), 'CU_INVALID_ARGUMENT', text);
  await expectError(cu.saveAll(path, { x: x.astype('complex128') }), 'CU_WRONG_DTYPE', '.npz');
  let saving: unknown;
  using _graph = Graph.capture(() => {
    saving = cu.saveAll(path, { x });
  });
  await expectError(saving, 'CU_NOT_CAPTURABLE', 'cu.saveAll');
  expect(fs.readdirSync(at(''))).toEqual([]);
});
