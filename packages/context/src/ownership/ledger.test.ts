import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { defineKind, destroyResource, knownKinds } from './kind.ts';
import { Ledger } from './ledger.ts';
import { entryBytes } from './ledger-entry.ts';

const shared = (count) => ({ id: 'a', machine: 'a', memory: new SharedArrayBuffer((count + 1) * entryBytes) });
const plain = defineKind({ name: 'plain' });
const keyed = defineKind({ name: 'keyed', fields: ['key', 'size', 'small'], cells: ['one', 'other'] });

test('entries follow a plain count of holders, through two views of one ledger', () => {
  const step = fc.tuple(fc.constantFrom('add', 'acquire', 'release', 'seize'), fc.nat(), fc.nat(1));
  const property = fc.property(fc.array(step, { maxLength: 60 }), (steps) => {
    const state = shared(64);
    const views = [new Ledger(state), new Ledger(state)];
    const model = [];
    for (const [action, pick, view] of steps) {
      const expected = model[pick % model.length];
      if (action === 'add' || !expected) {
        model.push({ identity: views[view].add(plain, 1, model.length).identity, holders: 1 });
        continue;
      }
      const entry = views[view].identified(expected.identity);
      const wasLive = expected.holders > 0;
      if (wasLive)
        expected.holders = { acquire: expected.holders + 1, release: expected.holders - 1, seize: 0 }[action];
      const answer = entry[action]();
      expect(answer).toBe(wasLive && (action === 'acquire' || expected.holders === 0));
      if (answer && action !== 'acquire') entry.recycle();
    }
    const live = model.flatMap(({ holders }, handle) => (holders > 0 ? [handle] : []));
    const handles = views[0].entries(1).map(({ handle }) => handle);
    expect(handles.sort((a, b) => a - b)).toEqual(live);
  });
  fc.assert(property, { seed: 1 });
});

test('slots that one thread fills and another frees are reused', () => {
  const state = shared(32);
  const [producer, consumer] = [new Ledger(state), new Ledger(state)];

  for (let i = 0; i < 1000; i++) expect(consumer.identified(producer.add(plain).identity).remove()).toBe(true);
});

test('a full ledger refuses the next entry', () => {
  const ledger = new Ledger(shared(2));
  ledger.add(plain);
  ledger.add(plain);

  expect(() => ledger.add(plain)).toThrow('which is the limit');
});

test('an entry that has been found stays the answer when a rival appears', () => {
  const ledger = new Ledger(shared(8));
  const [placeholder, first] = [ledger.add(plain), ledger.add(keyed, 0, 0, { key: 5 })];
  expect(ledger.find(0, keyed, { key: 5 }).identity).toBe(first.identity);

  ledger.add(keyed, 0, 0, { key: 5 });
  placeholder.remove();
  ledger.add(keyed, 0, 0, { key: 5 });

  expect(ledger.find(0, keyed, { key: 5 }).identity).toBe(first.identity);
});

test('fields and cells are read by name, and a reused slot starts with its cells at 0', () => {
  const state = shared(1);
  const added = new Ledger(state).add(keyed, 0, 0, { key: 2 ** 52, size: 7, small: -3 });
  added.add('other', 4);
  const entry = new Ledger(state).identified(added.identity);

  expect([entry.get('key'), entry.get('size'), entry.get('small')]).toEqual([2 ** 52, 7, -3]);
  expect([entry.load('one'), entry.load('other')]).toEqual([0, 4]);
  entry.remove();
  expect(new Ledger(state).add(keyed).load('other')).toBe(0);
});

test('a thread that has not defined a kind destroys its resources by the published descriptor', () => {
  const state = shared(1023);
  const kind = defineKind({ name: 'published', destroy: 'cuModuleUnload', isDestroyedWhenIdle: true });
  new Ledger(state).add(kind, 1, 42);
  knownKinds.delete(kind.id);
  const cu = { cuModuleUnload: vi.fn() };

  const [entry] = new Ledger(state).entries(1);
  destroyResource(cu, entry);

  expect(entry.kind).toEqual(kind);
  expect(cu.cuModuleUnload.mock.calls).toEqual([[42]]);
});
