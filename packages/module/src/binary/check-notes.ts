// Notes say which tools made a cubin. The driver walks them by their own lengths.

import { type Elf, type Section, SectionType } from './elf.ts';

const headerBytes = 12;
const owner = 'NVIDIA Corp\0';
const toolNote = 2000;
/** The type of the notes in each of NVIDIA's sections. */
const noteTypes = new Map(Object.entries({ '.note.nv.tkinfo': toolNote, '.note.nv.cuinfo': 1000 }));
/** The note of a tool has a version, and then the places of five strings, which follow. */
const [toolFieldBytes, toolStringPlaces] = [24, [4, 8, 12, 16, 20]];

const padded = (size: number): number => 4 * Math.ceil(size / 4);

/** Checks the sections of notes. */
export function checkNotes(elf: Elf): void {
  for (const section of elf.sections) {
    if (section.type !== SectionType.notes) continue;
    elf.file.check(areWhole(elf, section), `its section ${section.name} is damaged`);
  }
}

function areWhole(elf: Elf, { name, offset, size }: Section): boolean {
  const { file } = elf;
  const wanted = noteTypes.get(name);
  for (let at = offset; at < offset + size; ) {
    const [nameBytes, contentBytes, type] = [file.uint(at, 4), file.uint(at + 4, 4), file.uint(at + 8, 4)];
    const content = at + headerBytes + padded(nameBytes);
    const by = file.bytes.toString('latin1', at + headerBytes, at + headerBytes + Math.min(nameBytes, 64));
    at = content + padded(contentBytes);
    if (at > offset + size) return false;
    if (wanted && (type !== wanted || by !== owner || contentBytes < 6)) return false;
    if (wanted === toolNote && !hasToolStrings(elf, content, contentBytes)) return false;
  }
  return size > 0 || !wanted;
}

function hasToolStrings({ file }: Elf, content: number, size: number): boolean {
  const isInside = (field: number): boolean => toolFieldBytes + file.uint(content + field, 4) < size;
  return toolStringPlaces.every(isInside) && file.uint(content + size - 1, 1) === 0;
}
