// The driver patches the place that a relocation names, wherever that is.

import { type Elf, rowsOf, type Section, SectionType } from '../elf.ts';

const prefixes = new Map<number, string>([
  [SectionType.relocations, '.rel'],
  [SectionType.relocationsWithAddends, '.rela'],
]);
/** CUDA 13.0 has fewer than half as many. */
const typeCount = 256;
/** The types that write a whole address, plain or generic. */
const addressTypes = [2, 4];

/** Checks the tables of relocations. */
export function checkRelocations(elf: Elf): void {
  const { file, sections, symbols } = elf;
  for (const table of sections) {
    const prefix = prefixes.get(table.type);
    if (!prefix) continue;
    const target = sections[table.info];
    file.check(target && table.name === prefix + target.name, `its section ${table.name} is for another section`);
    const isCode = target.name.startsWith('.text.');
    for (const at of rowsOf(table, prefix === '.rel' ? 16 : 24)) {
      const [place, type, symbol] = [file.uint(at, 8), file.uint(at + 8, 4), file.uint(at + 12, 4)];
      file.check(symbol < symbols.length, 'a relocation refers to a symbol that is not there');
      file.check(type < typeCount, 'a relocation has a type that there is not');
      file.check(isInside(target, place, type) && (!isCode || place % 8 === 0), 'a relocation is outside its section');
    }
  }
}

function isInside({ storedSize }: Section, place: number, type: number): boolean {
  return place + (addressTypes.includes(type) ? 8 : 1) <= storedSize;
}
