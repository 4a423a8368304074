// The ELF container of a cubin. The driver is given no length with an image and trusts its offsets, so all are checked.

import type { Reader } from './image.ts';

/** A section. Those that take no room in the file have no bytes. */
export interface Section {
  readonly name: string;
  readonly type: number;
  readonly offset: number;
  readonly size: number;
  readonly link: number;
  readonly info: number;
}

/** An entry of the symbol table. */
export interface ElfSymbol {
  readonly name: string;
  readonly type: number;
  readonly other: number;
  readonly section: Section | undefined;
}

const machineCuda = 190;
const [headerBytes, segmentBytes, sectionBytes, symbolBytes] = [64, 56, 64, 24];
const [symbolTable, stringTable, relocationsWithAddends, noBits, relocations] = [2, 3, 4, 8, 9];
/** Relocatable code has types of its own for variables without initialisers. */
const emptyTypes = new Set([0, noBits, 0x70000007, 0x70000009, 0x7000000a]);
const firstReservedIndex = 0xff00;
/** Names can overlap, so a small table could otherwise cost without end. */
const maxNameBytes = 64 << 20;

/** Reads the sections and symbols of a cubin. */
export function readElf(file: Reader): { sections: Section[]; symbols: ElfSymbol[] } {
  file.checkRange(0, headerBytes, 'the header');
  file.check(file.uint(18, 2) === machineCuda, 'it is an ELF file for the host, not for a GPU');
  file.check(file.uint(4, 2) === 0x0102, 'it is not 64-bit and little-endian');
  file.check([1, 2].includes(file.uint(16, 2)) && file.uint(52, 2) === headerBytes, 'its header is damaged');
  for (const at of rows(file, file.uint(32, 8), file.uint(56, 2), file.uint(54, 2), segmentBytes, 'segment')) {
    file.checkRange(file.uint(at + 8, 8), file.uint(at + 32, 8), 'a segment');
  }

  const nameIn = nameReader(file);
  const sections = readSections(file, nameIn);
  const table = sections.find(({ type }) => type === symbolTable);
  file.check(table && table.size % symbolBytes === 0, 'it has no whole symbol table');
  const symbols = rows(file, table.offset, table.size / symbolBytes, symbolBytes, symbolBytes, 'symbol').map((at) => {
    const index = file.uint(at + 6, 2);
    file.check(index < sections.length || index >= firstReservedIndex, 'a symbol is in a section that is not there');
    return {
      name: nameIn(sections[table.link], file.uint(at, 4)),
      type: file.uint(at + 4, 1) & 15,
      other: file.uint(at + 5, 1),
      section: index === 0 ? undefined : sections[index],
    };
  });
  for (const section of sections) checkRelocations(file, section, sections.length, symbols.length);
  return { sections, symbols };
}

type NameReader = (table: Omit<Section, 'name'> | undefined, at: number) => string;

function readSections(file: Reader, nameIn: NameReader): Section[] {
  const headers = rows(file, file.uint(40, 8), file.uint(60, 2), file.uint(58, 2), sectionBytes, 'section');
  file.check(
    headers.length > 0 && headers.length < firstReservedIndex,
    `it has no sections, or over the limit of ${firstReservedIndex - 1}`,
  );
  let contentBytes = 0;
  const sections = headers.map((at) => {
    const [type, offset, link] = [file.uint(at + 4, 4), file.uint(at + 24, 8), file.uint(at + 40, 4)];
    const size = emptyTypes.has(type) ? 0 : file.uint(at + 32, 8);
    if (size > 0) file.checkRange(offset, size, 'a section');
    contentBytes += size;
    file.check(link < headers.length, 'a section refers to one that is not there');
    return { nameAt: file.uint(at, 4), type, offset, size, link, info: file.uint(at + 44, 4) };
  });
  // From sm_100 on, some sections are listed twice.
  file.check(contentBytes <= 2 * file.bytes.length, 'its sections overlap');
  const names = sections[file.uint(62, 2)];
  return sections.map(({ nameAt, ...section }) => ({ ...section, name: nameIn(names, nameAt) }));
}

/** Where each row of a table starts. */
function rows(file: Reader, start: number, count: number, size: number, rightSize: number, what: string): number[] {
  file.check(count === 0 || size === rightSize, `its ${what} table has rows of ${size} bytes`);
  file.checkRange(start, count * size, `the ${what} table`);
  return Array.from({ length: count }, (_, index) => start + index * size);
}

function nameReader(file: Reader): NameReader {
  let total = 0;
  return (table, at) => {
    file.check(table?.type === stringTable && at < table.size, 'a name is outside its table');
    const start = table.offset + at;
    const end = file.bytes.indexOf(0, start);
    file.check(end >= 0 && end < table.offset + table.size, 'a name has no end');
    total += end - start;
    file.check(total <= maxNameBytes, `its names are over the limit of ${maxNameBytes >> 20} MiB`);
    return file.bytes.toString('utf8', start, end);
  };
}

function checkRelocations(file: Reader, section: Section, sectionCount: number, symbolCount: number): void {
  if (section.type !== relocations && section.type !== relocationsWithAddends) return;
  const size = section.type === relocations ? 16 : 24;
  file.check(section.size % size === 0 && section.info < sectionCount, 'a table of relocations is damaged');
  for (let at = section.offset; at < section.offset + section.size; at += size) {
    file.check(file.uint(at + 12, 4) < symbolCount, 'a relocation refers to a symbol that is not there');
  }
}
