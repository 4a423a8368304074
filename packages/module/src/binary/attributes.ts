// The attributes of a cubin and of its functions. NVIDIA publishes no description, so the numbers are those that ptxas writes.

import { type Elf, type Section, SectionType, SymbolType } from './elf.ts';

/** An attribute, with its value or else the size of its payload and where that lies. */
export interface Attribute {
  readonly id: number;
  readonly value: number;
  readonly payloadAt: number | undefined;
}

/** The attributes of functions that are read or checked. */
export const AttributeId = {
  maxThreads: 0x05,
  paramBank: 0x0a,
  externs: 0x0f,
  requiredBlock: 0x10,
  frameSize: 0x11,
  minStackSize: 0x12,
  unnormalisedSampler: 0x13,
  bindlessImages: 0x14,
  param: 0x17,
  paramBytes: 0x19,
  exits: 0x1c,
  maxStackSize: 0x23,
  registerCount: 0x2f,
  indirectBranches: 0x34,
  largeParam: 0x45,
} as const;

/** Whether the 32-bit words of a payload make sense in a section of attributes. */
type AttributeCheck = (words: readonly number[], elf: Elf, section: Section) => boolean;

const threeWords: AttributeCheck = (words) => words.length === 3;
/** The first word is a symbol, or else 0 or -1. */
const isParam: AttributeCheck = ([symbol = 0, ...rest], { symbols }) =>
  (symbol < symbols.length || symbol === 0xffffffff) && rest.length === 2;
const ofImage: AttributeCheck = ([symbol = 0], { symbols }) => (symbols[symbol]?.type ?? 0) >= SymbolType.texture;
const ofFunction: AttributeCheck = ([symbol = 0, ...values], { symbols }) =>
  symbols[symbol]?.type === SymbolType.function && values.length === 1;

/** The linker reads a payload after each of these too, whether or not it has one. */
const othersWithPayload = [0x0d, 0x1e, 0x26, 0x3b, 0x4f];
/** The slot, place, size and sampling of a texture or a surface, each of which starts with a symbol. */
const imageAttributes = [0x02, 0x06, 0x07, 0x08, 0x09];

const rules = new Map<number, AttributeCheck>([
  [AttributeId.maxThreads, threeWords],
  [AttributeId.requiredBlock, threeWords],
  [AttributeId.param, isParam],
  [AttributeId.largeParam, isParam],
  [AttributeId.unnormalisedSampler, ofImage],
  [AttributeId.bindlessImages, ofImage],
  ...othersWithPayload.map((id): [number, AttributeCheck] => [id, (words) => words.length > 0]),
  ...imageAttributes.map((id): [number, AttributeCheck] => [id, ([symbol = -1], { symbols }) => symbol in symbols]),
  [AttributeId.frameSize, ofFunction],
  [AttributeId.minStackSize, ofFunction],
  [AttributeId.maxStackSize, ofFunction],
  [AttributeId.registerCount, ofFunction],
  [AttributeId.externs, areExterns],
  [AttributeId.exits, (words, { sections }, { info }) => words.every((at) => at < (sections[info]?.size ?? 0))],
  [AttributeId.paramBank, isParamBank],
  [AttributeId.indirectBranches, areBranches],
]);

/** The symbol of the function's constant bank, and then the place and the size of the parameters in it. */
function isParamBank(
  [symbol = 0, range = 0, ...more]: readonly number[],
  { symbols }: Elf,
  { info }: Section,
): boolean {
  const { section: bank, name = '' } = symbols[symbol] ?? {};
  // Relocatable code may leave the bank for the linker to find by its name.
  if (!bank) return name.startsWith('.nv.constant0.');
  if (!bank.name.startsWith('.nv.constant0.') || bank.info !== info) return false;
  return (range & 0xffff) + (range >>> 16) <= bank.size && more.length === 0;
}

/** What linked code still needs from outside is the driver's, which has no textures or surfaces to give. */
function areExterns(words: readonly number[], { symbols, isRelocatable }: Elf): boolean {
  return words
    .map((index) => symbols[index])
    .every((symbol) => symbol?.name && (isRelocatable || symbol.type < SymbolType.texture));
}

/** Each branch has its place, a word of flags, a count of targets, and those targets. */
function areBranches(words: readonly number[]): boolean {
  let at = 0;
  while (at < words.length) at += 3 + (words[at + 2] ?? 0);
  return at === words.length;
}

/** The attributes in a section. */
export function attributesOf({ file }: Elf, { name, offset, size }: Section): Attribute[] {
  const found: Attribute[] = [];
  for (let at = offset; at < offset + size; ) {
    const [format, id, value] = [file.uint(at, 1), file.uint(at + 1, 1), file.uint(at + 2, 2)];
    const hasPayload = format === 4;
    found.push({ id, value, payloadAt: hasPayload ? at + 4 : undefined });
    at += hasPayload ? 4 + value : 4;
    if (format < 1 || format > 4 || at > offset + size) throw file.damaged(`its section ${name} is damaged`);
  }
  return found;
}

/** Checks the attributes that hold a symbol, a place or a count, which the driver follows. */
export function checkAttributes(elf: Elf): void {
  const { file, sections } = elf;
  for (const section of sections) {
    if (section.type !== SectionType.attributes) continue;
    for (const { id, value, payloadAt } of attributesOf(elf, section)) {
      const rule = rules.get(id);
      if (!rule) continue;
      const words: number[] = [];
      for (let at = 0; payloadAt && at < value; at += 4) words.push(file.uint(payloadAt + at, 4));
      if (!payloadAt || value % 4 !== 0 || !rule(words, elf, section)) {
        throw file.damaged(`its section ${section.name} is damaged`);
      }
    }
  }
}
