// What a cubin says about its kernels.

import { AttributeId, attributesOf, checkAttributes } from '../binary/attributes.ts';
import { checkNotes } from '../binary/check-notes.ts';
import { checkRelocations } from '../binary/check-relocations.ts';
import { checkSections } from '../binary/check-sections.ts';
import { checkSymbols, isKernel } from '../binary/check-symbols.ts';
import { type Elf, type ElfSymbol, readElf, type Section, SymbolType } from '../binary/elf.ts';
import { Reader } from '../binary/reader.ts';
import type { Image, KernelLayout, Param } from './image.ts';

const checks = [checkSections, checkSymbols, checkRelocations, checkNotes, checkAttributes];
/** An attribute of the section `.nv.compat`, which numbers them in its own way. */
const architectureOnly = 0x09;
const maxParamBytes = 32764;

/** Checks a cubin, and reads its kernels and variables. */
export function readCubin(name: string, bytes: Uint8Array): Image {
  const elf = readElf(new Reader(name, 'cubin', bytes));
  for (const check of checks) check(elf);
  const byName = new Map(elf.sections.map((section) => [section.name, section]));
  const kernels = [...new Set(elf.symbols.filter(isKernel).map((symbol) => symbol.name))].map((symbol) =>
    layoutOf(elf, symbol, byName.get(`.nv.info.${symbol}`)),
  );
  const variables = elf.symbols.filter(isVariable).map((symbol) => symbol.name);
  return { kind: 'cubin', ...targetOf(elf, byName.get('.nv.compat')), bytes, kernels, variables };
}

function isVariable({ type, section }: ElfSymbol): boolean {
  const isObject = type === SymbolType.object || type === SymbolType.relocatableObject;
  return isObject && /^\.nv\.(global(\.init)?|constant3)$/.test(section?.name ?? '');
}

/** The flags were laid out anew in version 8 of the ABI, and CUDA 13 moved the mark of `sm_90a` out of them. */
function targetOf(elf: Elf, compatibility: Section | undefined): Pick<Image, 'architecture' | 'suffix'> {
  const file: Reader = elf.file;
  const { isOld } = elf;
  const flags = file.uint(48, 4);
  const architecture = (isOld ? flags : flags >> 8) & 0xff;
  file.check(architecture >= 10, 'it names no architecture');
  const marks = compatibility ? attributesOf(elf, compatibility) : [];
  const isOnly = flags & (isOld ? 0x800 : 0x8) || marks.some(({ id, value }) => id === architectureOnly && value);
  return { architecture, suffix: isOnly ? 'a' : '' };
}

function layoutOf(elf: Elf, name: string, info: Section | undefined): KernelLayout {
  const file: Reader = elf.file;
  file.check(info, `the kernel ${name} has no description`);
  const damage = `the parameters of ${name} are damaged`;
  const found: (Param & { index: number })[] = [];
  let paramBytes = 0;
  let requiredBlock: KernelLayout['requiredBlock'];
  for (const { id, value, payloadAt } of attributesOf(elf, info)) {
    if (id === AttributeId.paramBytes) paramBytes = value;
    if (payloadAt === undefined) continue;
    if (id === AttributeId.requiredBlock) {
      requiredBlock = [file.uint(payloadAt, 4), file.uint(payloadAt + 4, 4), file.uint(payloadAt + 8, 4)];
    }
    if (id !== AttributeId.param && id !== AttributeId.largeParam) continue;
    const size = id === AttributeId.param ? file.uint(payloadAt + 8, 4) >>> 18 : file.uint(payloadAt + 8, 2);
    found.push({ index: file.uint(payloadAt + 4, 2), offset: file.uint(payloadAt + 6, 2), size });
  }

  let end = 0;
  const params = found
    .sort((a, b) => a.index - b.index)
    .map(({ index, offset, size }, place) => {
      file.check(index === place && offset >= end, damage);
      end = offset + size;
      return { offset, size };
    });
  file.check(end === paramBytes && end <= maxParamBytes, damage);
  return { name, paramBytes, params, requiredBlock };
}
