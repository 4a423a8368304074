// A section's name, type, flags and links say the same thing several times over. The driver goes by one of them here
// and by another there, so they must agree. A section of which neither the name nor the type is known is let through.

import { type Elf, type FileRange, maxAlign, type Section, SectionType, SymbolType } from './elf.ts';
import type { Reader } from './reader.ts';

/** What the sections with some name must be like. */
interface Kind {
  readonly name: RegExp;
  readonly types: readonly number[];
  /** Their flags for writing, allocating and executing. */
  readonly access?: number;
  readonly rowSize?: number;
  readonly maxSize?: number;
  /** Whether they link to the symbol table. */
  readonly usesSymbols?: boolean;
  /** Whether their name ends with that of a function, and their `info` is the section of its code. */
  readonly isOfFunction?: boolean;
}

const T = SectionType;
const [constant, variable, code] = [2, 3, 6];
/** `SHF_INFO_LINK`, and the bits in which NVIDIA counts a function's barriers or marks a note. */
const freeFlags = 0x07f00040;
/** From sm_100 on, a second form of the code has sections of its own, which share bytes with the first's. */
const secondFormFlag = 0x10000000;
const noSection = 0xffffffff;
const banks = [T.bits, ...Array.from({ length: 18 }, (_, bank) => T.firstConstantBank + bank)];

const kinds: readonly Kind[] = [
  { name: /^\.text\./, types: [T.bits], access: code, usesSymbols: true },
  { name: /^\.nv\.info\./, types: [T.attributes], usesSymbols: true, isOfFunction: true },
  { name: /^\.nv\.info$/, types: [T.attributes], usesSymbols: true },
  { name: /^\.nv\.constant\d+\./, types: banks, access: constant, isOfFunction: true },
  { name: /^\.nv\.constant\d+$/, types: banks, access: constant },
  { name: /^\.rela\./, types: [T.relocationsWithAddends], rowSize: 24, usesSymbols: true },
  { name: /^\.rel\./, types: [T.relocations], rowSize: 16, usesSymbols: true },
  {
    name: /^\.nv\.shared\.reserved\./,
    types: [T.noBits, T.shared, T.reservedShared],
    access: variable,
    maxSize: 1 << 24,
  },
  {
    name: /^\.nv\.shared\./,
    types: [T.noBits, T.shared, T.bits],
    access: variable,
    maxSize: 1 << 24,
    isOfFunction: true,
  },
  { name: /^\.nv_debug\.shared$/, types: [T.noBits, T.shared], access: variable, maxSize: 1 << 24 },
  { name: /^\.nv\.local\./, types: [T.noBits, T.local], access: variable, maxSize: 1 << 24, isOfFunction: true },
  { name: /^\.nv\.global$/, types: [T.noBits, T.global], access: variable, maxSize: 2 ** 48 },
  { name: /^\.nv\.global\.init$/, types: [T.bits, T.initialisedGlobal], access: variable },
  { name: /^\.(sh)?strtab$/, types: [T.strings] },
  { name: /^\.symtab$/, types: [T.symbols], rowSize: 24 },
  { name: /^\.note\./, types: [T.notes] },
  { name: /^\.nv\.callgraph$/, types: [T.callGraph], rowSize: 8, usesSymbols: true },
  { name: /^\.nv\.prototype$/, types: [T.prototypes], rowSize: 8, usesSymbols: true },
  { name: /^\.nv\.rel\.action$/, types: [T.relocationActions], rowSize: 8 },
  { name: /^\.nv\.compat$/, types: [T.compatibility] },
  { name: /^\.(nv_)?debug_/, types: [T.bits] },
];

/** The types that only the sections of `kinds` have. */
const knownTypes = new Set(kinds.flatMap(({ types }) => types).filter((type) => type !== T.bits && type !== T.noBits));

/** Checks the section table. */
export function checkSections(elf: Elf): void {
  const file: Reader = elf.file;
  const { sections, tables } = elf;
  const [first, ...rest] = sections as [Section, ...Section[]];
  file.check(!Object.values(first).some(Boolean), 'its section table does not start with an empty row');
  for (const section of rest) {
    if (
      !isPlaced(elf, section) ||
      !(section.flags & secondFormFlag ? isSecondForm(section) : fitsItsKind(elf, section))
    ) {
      throw file.damaged(`the row of its section ${section.name} is damaged`);
    }
  }
  file.check(fitsTheHeader(elf), 'its header is damaged');
  file.check(!overlap([...tables, ...rest.filter(({ flags }) => !(flags & secondFormFlag))]), 'its sections overlap');
}

function fitsTheHeader({ file, isOld, sections }: Elf): boolean {
  const flags = file.uint(48, 4);
  // The top byte is the index of a section of notes, if it is not 0 or too large to fit.
  const notes = isOld ? 0 : flags >>> 24;
  if (notes !== 0 && notes !== 0xff && sections[notes]?.type !== T.notes) return false;
  // One flag sends the driver looking for code in the second form.
  const needsSecondForm = (isOld ? flags >>> 31 : flags & 1) === 1;
  return !needsSecondForm || sections.some((section) => section.flags & secondFormFlag);
}

function isPlaced({ isRelocatable }: Elf, { name, type, flags, address, offset, storedSize, align }: Section): boolean {
  const isAligned = align <= maxAlign && (align & (align - 1)) === 0 && (!storedSize || offset % (align || 1) === 0);
  // The linker divides by the alignment.
  if (isRelocatable && align === 0 && type !== T.strings) return false;
  return name !== '' && type !== T.none && flags < 2 ** 32 && address === 0 && isAligned;
}

function isSecondForm({ name }: Section): boolean {
  return !kinds.some((kind) => kind.name.test(name));
}

function fitsItsKind(elf: Elf, section: Section): boolean {
  const { name, type, flags, size, link, rowSize } = section;
  const kind = kinds.find((each) => each.name.test(name));
  const infoIsSection =
    type !== T.symbols && kind?.access !== code && !(type === T.notes && section.info === noSection);
  if (kind && infoIsSection && section.info >= elf.sections.length) return false;
  if (!kind) return !knownTypes.has(type) && name.startsWith('.');
  const { types, access = 0, maxSize = size, usesSymbols, isOfFunction } = kind;
  return (
    types.includes(type) &&
    (flags & ~freeFlags) === access &&
    size <= maxSize &&
    (!kind.rowSize || (rowSize === kind.rowSize && size % rowSize === 0)) &&
    // The assembler of CUDA 12.0 can give another section here, in code that the driver takes.
    (!usesSymbols || elf.isOld || link === 0 || link === elf.symbolTable.index) &&
    (!isOfFunction || elf.sections[section.info]?.name === name.replace(kind.name, '.text.')) &&
    (access !== code || hasItsFunction(elf, section))
  );
}

/** The `info` of code is its function's symbol, with a count of registers in the top byte. */
function hasItsFunction({ symbols }: Elf, section: Section): boolean {
  const symbol = symbols[section.info & 0xffffff];
  return (
    symbol?.type === SymbolType.function &&
    symbol.section === section &&
    symbol.value === 0 &&
    section.name === `.text.${symbol.name}`
  );
}

function overlap(extents: readonly FileRange[]): boolean {
  let end = 0;
  return extents
    .filter(({ storedSize }) => storedSize > 0)
    .sort((a, b) => a.offset - b.offset)
    .some(({ offset, storedSize }) => {
      const startsEarly = offset < end;
      end = offset + storedSize;
      return startsEarly;
    });
}
