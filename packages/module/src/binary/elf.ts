// The ELF container of a cubin. The driver is given no length with an image and trusts its offsets, so all are checked.

import type { Reader } from './reader.ts';

/** A row of the section table. */
export interface Section {
  readonly index: number;
  readonly name: string;
  readonly type: number;
  readonly flags: number;
  readonly address: number;
  readonly offset: number;
  /** Its size in memory. */
  readonly size: number;
  /** Its size in the file, which is 0 for variables without initialisers. */
  readonly storedSize: number;
  readonly link: number;
  readonly info: number;
  readonly align: number;
  readonly rowSize: number;
}

/** A row of the symbol table. */
export interface ElfSymbol {
  readonly name: string;
  readonly type: number;
  readonly binding: number;
  readonly other: number;
  readonly section: Section | undefined;
  readonly value: number;
  readonly size: number;
}

/** Some bytes of a file. */
export interface FileRange {
  readonly offset: number;
  readonly storedSize: number;
}

/** A cubin whose tables lie inside it. */
export interface Elf {
  readonly file: Reader;
  readonly isRelocatable: boolean;
  /** Whether it is from before version 8 of NVIDIA's ABI. */
  readonly isOld: boolean;
  /** Where the header, the section table and the segment table are. */
  readonly tables: readonly FileRange[];
  readonly sections: readonly Section[];
  readonly symbolTable: Section;
  readonly symbols: readonly ElfSymbol[];
}

/** The types of section. Relocatable code has NVIDIA's own for its variables, and one for each constant bank. */
export const SectionType = {
  none: 0,
  bits: 1,
  symbols: 2,
  strings: 3,
  relocationsWithAddends: 4,
  notes: 7,
  noBits: 8,
  relocations: 9,
  attributes: 0x70000000,
  callGraph: 0x70000001,
  prototypes: 0x70000002,
  global: 0x70000007,
  initialisedGlobal: 0x70000008,
  local: 0x70000009,
  shared: 0x7000000a,
  relocationActions: 0x7000000b,
  reservedShared: 0x70000015,
  firstConstantBank: 0x70000064,
  compatibility: 0x70000086,
} as const;

/** The types of symbol. */
export const SymbolType = { none: 0, object: 1, function: 2, section: 3, texture: 10, relocatableObject: 13 } as const;

/** The size of a row of the section table. */
export const sectionBytes = 64;
/** No section or variable is aligned to more. */
export const maxAlign = 1 << 24;

const machineCuda = 190;
const [headerBytes, segmentBytes, symbolBytes] = [64, 56, 24];
const { none, noBits, global, local, shared, reservedShared } = SectionType;
const unstoredTypes = new Set<number>([none, noBits, global, local, shared, reservedShared]);
const firstReservedIndex = 0xff00;
const [absoluteIndex, commonIndex] = [0xfff1, 0xfff2];
/** Names can overlap, so a small table could otherwise cost without end. */
const maxNameBytes = 64 << 20;

/** Reads the sections and symbols of a cubin. */
export function readElf(file: Reader): Elf {
  file.checkRange(0, headerBytes, 'the header');
  file.check(file.uint(18, 2) === machineCuda, 'it is an ELF file for the host, not for a GPU');
  file.check(file.uint(4, 2) === 0x0102, 'it is not 64-bit and little-endian');
  file.check([1, 2].includes(file.uint(16, 2)) && file.uint(52, 2) === headerBytes, 'its header is damaged');
  const segments = rows(file, file.uint(32, 8), file.uint(56, 2), file.uint(54, 2), segmentBytes, 'segment');
  for (const at of segments) file.checkRange(file.uint(at + 8, 8), file.uint(at + 32, 8), 'a segment');

  const nameIn = nameReader(file);
  const sections = readSections(file, nameIn);
  const symbolTable = sections.find(({ type }) => type === SectionType.symbols);
  file.check(symbolTable && symbolTable.size % symbolBytes === 0, 'it has no whole symbol table');
  const symbols = rowsOf(symbolTable, symbolBytes).map((at): ElfSymbol => {
    const [info, index] = [file.uint(at + 4, 1), file.uint(at + 6, 2)];
    const isPlaced = index < sections.length || index === absoluteIndex || index === commonIndex;
    file.check(isPlaced, 'a symbol is in a section that is not there');
    return {
      name: nameIn(sections[symbolTable.link], file.uint(at, 4)),
      type: info & 15,
      binding: info >> 4,
      other: file.uint(at + 5, 1),
      section: index === 0 ? undefined : sections[index],
      value: file.uint(at + 8, 8),
      size: file.uint(at + 16, 8),
    };
  });
  const tables = [
    { offset: 0, storedSize: headerBytes },
    { offset: file.uint(40, 8), storedSize: sections.length * sectionBytes },
    { offset: file.uint(32, 8), storedSize: segments.length * segmentBytes },
  ];
  const [isRelocatable, isOld] = [file.uint(16, 2) === 1, file.uint(8, 1) < 8];
  return { file, isRelocatable, isOld, tables, sections, symbolTable, symbols };
}

/** Where each row of a section starts. */
export function rowsOf({ offset, storedSize }: FileRange, rowSize: number): number[] {
  const starts: number[] = [];
  for (let at = offset; at + rowSize <= offset + storedSize; at += rowSize) starts.push(at);
  return starts;
}

type NameReader = (table: Section | undefined, at: number) => string;

function readSections(file: Reader, nameIn: NameReader): Section[] {
  const headers = rows(file, file.uint(40, 8), file.uint(60, 2), file.uint(58, 2), sectionBytes, 'section');
  file.check(
    headers.length > 0 && headers.length < firstReservedIndex,
    `it has no sections, or over the limit of ${firstReservedIndex - 1}`,
  );
  const sections = headers.map((at, index) => {
    const [type, offset, size] = [file.uint(at + 4, 4), file.uint(at + 24, 8), file.uint(at + 32, 8)];
    const storedSize = unstoredTypes.has(type) ? 0 : size;
    file.checkRange(unstoredTypes.has(type) ? 0 : offset, storedSize, 'a section');
    const [flags, address] = [file.uint(at + 8, 8), file.uint(at + 16, 8)];
    const [link, info] = [file.uint(at + 40, 4), file.uint(at + 44, 4)];
    const [align, rowSize] = [file.uint(at + 48, 8), file.uint(at + 56, 8)];
    file.check(link < headers.length, 'a section refers to one that is not there');
    return { index, name: '', type, flags, address, offset, size, storedSize, link, info, align, rowSize };
  });
  // From sm_100 on, some sections are listed twice.
  const storedBytes = sections.reduce((sum, { storedSize }) => sum + storedSize, 0);
  file.check(storedBytes <= 2 * file.bytes.length, 'its sections overlap');
  const names = sections[file.uint(62, 2)];
  for (const section of sections) section.name = nameIn(names, file.uint(headers[section.index] as number, 4));
  return sections;
}

/** Where each row of a table starts. */
function rows(file: Reader, offset: number, count: number, size: number, rightSize: number, what: string): number[] {
  file.check(count === 0 || size === rightSize, `its ${what} table has rows of ${size} bytes`);
  file.checkRange(offset, count * size, `the ${what} table`);
  return rowsOf({ offset, storedSize: count * rightSize }, rightSize);
}

function nameReader(file: Reader): NameReader {
  let total = 0;
  return (table, at) => {
    file.check(table?.type === SectionType.strings && at < table.size, 'a name is outside its table');
    const start = table.offset + at;
    const end = file.bytes.indexOf(0, start);
    file.check(end >= 0 && end < table.offset + table.size, 'a name has no end');
    total += end - start;
    file.check(total <= maxNameBytes, `its names are over the limit of ${maxNameBytes >> 20} MiB`);
    return file.bytes.toString('utf8', start, end);
  };
}
