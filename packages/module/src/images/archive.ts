// Objects and libraries for the host, which the linker searches for fatbins. It trusts them as the driver does a cubin.

import { SectionType, sectionBytes } from '../binary/elf.ts';
import { Reader } from '../binary/reader.ts';
import { checkCubinsOf } from './fatbin.ts';

const libraryMagic = '!<arch>\n';
const memberHeaderBytes = 60;
/** The magic number, the version and the size of a fatbin's header. */
const fatbinStart = Buffer.from('50ed55ba01001000', 'hex');

/** Checks an object, or a library of them, and the cubins inside. */
export function checkArchive(name: string, bytes: Uint8Array): void {
  const file = new Reader(name, 'linker input', bytes);
  const isLibrary = file.bytes.toString('latin1', 0, libraryMagic.length) === libraryMagic;
  for (const member of isLibrary ? membersOf(file) : [bytes]) checkObject(new Reader(name, 'linker input', member));
  for (let at = file.bytes.indexOf(fatbinStart); at >= 0; at = file.bytes.indexOf(fatbinStart, at)) {
    at += checkCubinsOf(`the fatbin at byte ${at} of ${name}`, bytes.subarray(at));
  }
}

function* membersOf(file: Reader): Generator<Uint8Array> {
  for (let at = libraryMagic.length; at < file.bytes.length; ) {
    const header = file.slice(at, memberHeaderBytes, 'a member').toString('latin1');
    file.check(/^\d+ *`\n$/.test(header.slice(48)), 'the header of a member is damaged');
    const size = Number.parseInt(header.slice(48), 10);
    yield file.slice(at + memberHeaderBytes, size, 'a member');
    at += memberHeaderBytes + size + (size % 2);
  }
}

/** The linker finds the device code of a 64-bit ELF object by the names of its sections. */
function checkObject(file: Reader): void {
  if (file.bytes.toString('latin1', 0, 5) !== '\x7fELF\x02') return;
  const table = file.uint(40, 8);
  // Numbers that are too large for the header are in the first row.
  const count = file.uint(60, 2) || file.uint(table + 32, 8);
  const namesIndex = file.uint(62, 2) === 0xffff ? file.uint(table + 40, 4) : file.uint(62, 2);
  file.check(file.uint(58, 2) === sectionBytes && namesIndex < count, 'its header is damaged');
  file.checkRange(table, count * sectionBytes, 'the section table');
  const nameBytes = file.uint(table + namesIndex * sectionBytes + 32, 8);
  for (let at = table; at < table + count * sectionBytes; at += sectionBytes) {
    file.check(file.uint(at, 4) < nameBytes, 'a name is outside its table');
    if (file.uint(at + 4, 4) !== SectionType.noBits)
      file.checkRange(file.uint(at + 24, 8), file.uint(at + 32, 8), 'a section');
  }
}
