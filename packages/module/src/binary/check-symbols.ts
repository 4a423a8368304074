// The driver looks a symbol's section up, and copies to its place there, without asking whether either can be.

import { type Elf, type ElfSymbol, maxAlign, rowsOf, type Section, SectionType, SymbolType } from './elf.ts';
import type { Reader } from './reader.ts';

const [localBinding, weakBinding] = [0, 2];
const entryMark = 0x10;
/** A variable of relocatable code says in which kind of memory it is, as the name of its section does. */
const spaceMask = 0xe0;
const spaces = Object.entries({ '.nv.global': 0x20, '.nv.constant': 0x80 });
/** A row of the call graph with one of these on its right starts a list: calls come first, and callees last. */
const [callsMark, calleesMark] = [0xffffffff, 0xfffffffc];
const isCode = ({ section }: ElfSymbol): boolean => section?.name.startsWith('.text.') ?? false;

/** Whether a symbol is a kernel that this cubin defines. */
export function isKernel({ type, other, section }: ElfSymbol): boolean {
  return type === SymbolType.function && (other & entryMark) !== 0 && section !== undefined;
}

/** Checks the symbol table, and the tables of functions that refer to it. */
export function checkSymbols(elf: Elf): void {
  const file: Reader = elf.file;
  const { symbols, symbolTable } = elf;
  const [first, ...rest] = symbols;
  file.check(first && !Object.values(first).some(Boolean), 'its symbol table does not start with an empty row');
  file.check(symbolTable.info <= symbols.length, 'it has more local symbols than symbols');
  for (const symbol of rest) {
    if (symbol.binding > weakBinding || !fitsItsType(symbol) || !liesInItsSection(elf, symbol)) {
      throw file.damaged(`its symbol ${symbol.name} is damaged`);
    }
  }
  checkFunctionTables(elf);
}

function fitsItsType(symbol: ElfSymbol): boolean {
  const { name, type, binding, section, value, size } = symbol;
  switch (type) {
    case SymbolType.none:
      return size === 0;
    case SymbolType.section:
      return section !== undefined && (name === section.name || name === '') && binding === localBinding && value === 0;
    case SymbolType.function:
      return name !== '' && (section ? isCode(symbol) : value === 0 && binding !== localBinding);
    case SymbolType.object:
    case SymbolType.relocatableObject:
      return name !== '' && (!section || isInItsSpace(symbol, section));
    default:
      return type >= SymbolType.texture && type < SymbolType.relocatableObject && name !== '' && !section;
  }
}

function isInItsSpace(symbol: ElfSymbol, { name, type, flags }: Section): boolean {
  const space = symbol.other & spaceMask;
  const [, wanted = space] = spaces.find(([prefix]) => name.startsWith(prefix)) ?? [];
  const holdsData = !isCode(symbol) && (flags !== 0 || type === SectionType.bits);
  return holdsData && (space === wanted || symbol.type === SymbolType.object);
}

function liesInItsSection({ isRelocatable }: Elf, { section, value, size }: ElfSymbol): boolean {
  // Shared variables have no place until they are linked, nor in the section that lists them for debuggers.
  const isUnplaced = !section || (isRelocatable ? /\.shared\b/ : /^\.nv_debug\.shared/).test(section.name);
  return isUnplaced ? value <= maxAlign && size < 2 ** 48 : value + size <= section.size;
}

function checkFunctionTables({ file, sections, symbols }: Elf): void {
  const isFunction = (index: number): boolean => symbols[index]?.type === SymbolType.function;
  // A function that lies inside another's code is private to that.
  const canCall = (caller: number, callee: number): boolean =>
    isFunction(callee) && (!symbols[callee]?.value || symbols[callee].section === symbols[caller]?.section);
  for (const section of sections) {
    if (section.type !== SectionType.callGraph && section.type !== SectionType.prototypes) continue;
    let mark = 0;
    for (const at of rowsOf(section, 8)) {
      const [left, right] = [file.uint(at, 4), file.uint(at + 4, 4)];
      const isMark = left === 0 && right >= 0xffffff00;
      if (isMark) mark = right;
      // In the other lists, the right side is the place of a prototype among the names.
      const isRight = mark === callsMark || mark === calleesMark ? canCall(left, right) : right < file.bytes.length;
      if (!isMark && !(isFunction(left) && isRight)) throw file.damaged(`its section ${section.name} is damaged`);
    }
  }
}
