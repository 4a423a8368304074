// What a cubin says about its kernels. NVIDIA publishes no description, so the numbers are those that ptxas writes.

import { type ElfSymbol, readElf, type Section } from './elf.ts';
import { type Image, type Layout, type Param, Reader } from './image.ts';

const [objectSymbol, functionSymbol, relocatableObjectSymbol] = [1, 2, 13];
const entryMark = 0x10;
const attributes = { architectureOnly: 0x09, requiredBlock: 0x10, param: 0x17, paramBytes: 0x19, largeParam: 0x45 };
const maxParamBytes = 32764;

/** An attribute, with its value or else where its payload lies. */
interface Attribute {
  readonly id: number;
  readonly value: number;
  readonly payloadAt: number | undefined;
}

/** Checks a cubin, and reads its kernels and variables. */
export function readCubin(name: string, bytes: Uint8Array): Image {
  const file = new Reader(name, 'cubin', bytes);
  const { sections, symbols } = readElf(file);
  const byName = new Map(sections.map((section) => [section.name, section]));
  const entries = symbols.filter(({ type, other, section }) => type === functionSymbol && other & entryMark && section);
  const kernels = [...new Set(entries.map((symbol) => symbol.name))].map((symbol) =>
    layoutOf(file, symbol, byName.get(`.nv.info.${symbol}`)),
  );
  const variables = symbols.filter(isVariable).map((symbol) => symbol.name);
  return { kind: 'cubin', ...targetOf(file, byName.get('.nv.compat')), bytes, kernels, variables };
}

function isVariable({ type, section }: ElfSymbol): boolean {
  const isObject = type === objectSymbol || type === relocatableObjectSymbol;
  return isObject && /^\.nv\.(global(\.init)?|constant3)$/.test(section?.name ?? '');
}

/** The flags were laid out anew in version 8 of the ABI, and CUDA 13 moved the mark of `sm_90a` out of them. */
function targetOf(file: Reader, compatibility: Section | undefined): Pick<Image, 'architecture' | 'suffix'> {
  const flags = file.uint(48, 4);
  const isOld = file.uint(8, 1) < 8;
  const architecture = (isOld ? flags : flags >> 8) & 0xff;
  file.check(architecture >= 10, 'it names no architecture');
  const marks = compatibility ? attributesOf(file, compatibility) : [];
  const isOnly =
    flags & (isOld ? 0x800 : 0x8) || marks.some(({ id, value }) => id === attributes.architectureOnly && value);
  return { architecture, suffix: isOnly ? 'a' : '' };
}

function attributesOf(file: Reader, { name, offset, size }: Section): Attribute[] {
  const found: Attribute[] = [];
  for (let at = offset; at < offset + size; ) {
    const [format, id, value] = [file.uint(at, 1), file.uint(at + 1, 1), file.uint(at + 2, 2)];
    const hasPayload = format === 4;
    found.push({ id, value, payloadAt: hasPayload ? at + 4 : undefined });
    at += hasPayload ? 4 + value : 4;
    file.check(format >= 1 && format <= 4 && at <= offset + size, `its section ${name} is damaged`);
  }
  return found;
}

function layoutOf(file: Reader, name: string, info: Section | undefined): Layout {
  file.check(info, `the kernel ${name} has no description`);
  const damage = `the parameters of ${name} are damaged`;
  const found: (Param & { index: number })[] = [];
  let paramBytes = 0;
  let requiredBlock: Layout['requiredBlock'];
  for (const { id, value, payloadAt } of attributesOf(file, info)) {
    if (id === attributes.paramBytes) paramBytes = value;
    if (id === attributes.requiredBlock && payloadAt !== undefined && value >= 12) {
      requiredBlock = [file.uint(payloadAt, 4), file.uint(payloadAt + 4, 4), file.uint(payloadAt + 8, 4)];
    }
    if (id !== attributes.param && id !== attributes.largeParam) continue;
    file.check(payloadAt !== undefined && value >= 12, damage);
    const size = id === attributes.param ? file.uint(payloadAt + 8, 4) >>> 18 : file.uint(payloadAt + 8, 2);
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
