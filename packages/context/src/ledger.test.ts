import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Ledger } from './ledger.ts';
import { rowBytes } from './row.ts';

const shared = (rows) => ({ id: 'a', machine: 'a', memory: new SharedArrayBuffer((rows + 1) * rowBytes) });

test('rows follow a plain count of holders, through two views of one ledger', () => {
  const step = fc.tuple(fc.constantFrom('add', 'acquire', 'release', 'seize'), fc.nat(), fc.nat(1));
  const property = fc.property(fc.array(step, { maxLength: 60 }), (steps) => {
    const state = shared(64);
    const views = [new Ledger(state), new Ledger(state)];
    const model = [];
    for (const [action, pick, view] of steps) {
      const entry = model[pick % model.length];
      if (action === 'add' || !entry) {
        model.push({
          identity: views[view].add({ kind: 'event', owner: 1, handle: model.length }).identity,
          holders: 1,
        });
        continue;
      }
      const row = views[view].identified(entry.identity);
      const wasLive = entry.holders > 0;
      if (wasLive) entry.holders = { acquire: entry.holders + 1, release: entry.holders - 1, seize: 0 }[action];
      const answer = row[action]();
      expect(answer).toBe(wasLive && (action === 'acquire' || entry.holders === 0));
      if (answer && action !== 'acquire') row.recycle();
    }
    const live = model.flatMap(({ holders }, handle) => (holders > 0 ? [handle] : []));
    expect(
      views[0]
        .rows(1)
        .map(({ handle }) => handle)
        .sort((a, b) => a - b),
    ).toEqual(live);
  });
  fc.assert(property, { seed: 1 });
});

test('rows that one thread adds and another frees are reused', () => {
  const state = shared(32);
  const [producer, consumer] = [new Ledger(state), new Ledger(state)];

  for (let i = 0; i < 1000; i++) {
    const row = consumer.identified(producer.add({ kind: 'event' }).identity);
    expect(row.release()).toBe(true);
    row.recycle();
  }
});

test('a full ledger refuses the next row', () => {
  const ledger = new Ledger(shared(2));
  ledger.add({ kind: 'event' });
  ledger.add({ kind: 'event' });

  expect(() => ledger.add({ kind: 'event' })).toThrow('which is the limit');
});

test('a row that has been found stays the answer when a rival appears', () => {
  const ledger = new Ledger(shared(8));
  const [placeholder, first] = [ledger.add({ kind: 'event' }), ledger.add({ kind: 'module', key: 5 })];
  expect(ledger.find(0, 'module', 5).identity).toBe(first.identity);

  ledger.add({ kind: 'module', key: 5 });
  placeholder.seize();
  placeholder.recycle();
  ledger.add({ kind: 'module', key: 5 });

  expect(ledger.find(0, 'module', 5).identity).toBe(first.identity);
});
