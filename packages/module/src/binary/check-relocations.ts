// The driver patches the place that a relocation names, wherever that is.

import { type Elf, type ElfSymbol, rowsOf, type Section, SectionType, SymbolType } from './elf.ts';
import type { Reader } from './reader.ts';

const prefixes = new Map<number, string>([
  [SectionType.relocations, '.rel'],
  [SectionType.relocationsWithAddends, '.rela'],
]);
/** CUDA 13.0 has fewer than half as many. */
const typeCount = 256;
/** The types that write a whole address, plain or generic. */
const addressTypes = [2, 4];
/** The types that write some bits of the address of a function's descriptor. */
const descriptorTypes = new Set([31, 32, 33, 34, 35, 47, 48, 49, 61, 62, 63, 92, 93, 94, 95, 96, 97, 98, 99]);

/** Checks the tables of relocations. */
export function checkRelocations(elf: Elf): void {
  const file: Reader = elf.file;
  const { sections, symbols } = elf;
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
      file.check(canReferTo(elf, target, type, symbols[symbol] as ElfSymbol), 'a relocation has the wrong symbol');
      file.check(isInside(target, place, type) && (!isCode || place % 8 === 0), 'a relocation is outside its section');
    }
  }
}

function canReferTo({ isRelocatable }: Elf, target: Section, type: number, symbol: ElfSymbol): boolean {
  const isFunction = symbol.type === SymbolType.function;
  if (descriptorTypes.has(type)) return isFunction && target.flags !== 0;
  // The driver gives the addresses of its own functions, such as vprintf, to code and to constant banks alone.
  return !isFunction || symbol.section !== undefined || isRelocatable || target.name !== '.nv.global.init';
}

function isInside({ storedSize }: Section, place: number, type: number): boolean {
  return place + (addressTypes.includes(type) ? 8 : 1) <= storedSize;
}
