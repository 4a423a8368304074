import { expect, test } from 'vitest';
import { definitionsOf } from '../src/link.ts';
import { parse } from '../src/parse.ts';

const header = '.version 8.0\n.target sm_70\n.address_size 64\n';

test('a module is split into private definitions, each renamed wherever it is used', () => {
  const module = parse(`${header}
    .extern .func outside();
    .func inner();
    .visible .global .u32 table[2] = {1, 2};
    .global .u64 entry = generic(table);
    .visible .func outer() { call inner; call outside; call outer; ret; }
    .func inner() { .reg .u32 a; ld.global.u32 a, [table+4]; ret; }
    .entry kernel() { ret; }`);
  const definitions = definitionsOf(module, (name) => `$${name}`);
  expect([...definitions].map(([name, { references }]) => [name, references])).toEqual([
    ['$table', []],
    ['$entry', ['$table']],
    ['$outer', ['$inner']],
    ['$inner', ['$table']],
  ]);
  const text = Array.from(definitions.values(), (definition) => definition.text).join('\n');
  expect(text).not.toMatch(/visible|(?<!\$)(table|inner|outer)|\$outside/);
  expect(parse(header + text).items).toHaveLength(4);
});
