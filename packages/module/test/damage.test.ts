// Cubins whose tables contradict each other, which the driver or its linker would crash on.

import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Module } from '@cu/module';
import { surveyCompilers } from '@cu/module/internal';
import { codeOf, thorough } from '@cu/testing';
import { missing } from '@cu/testing/compilers';
import { describeUnless } from '@cu/testing/tools';
import { afterAll, expect, test } from 'vitest';

const pathOf = (file: string): string => fileURLToPath(new URL(`binaries/${file}`, import.meta.url));
const cubin = readFileSync(pathOf('sm_90.cubin'));
const folder = mkdtempSync(join(tmpdir(), 'cu-damage-'));
afterAll(() => rmSync(folder, { recursive: true }));

/** Where the row of a section is in the section table. */
function rowOf(name: string): number {
  const rows = Array.from({ length: cubin.readUInt16LE(60) }, (_, index) => cubin.readUInt32LE(40) + 64 * index);
  const names = cubin.readUInt32LE(rows[cubin.readUInt16LE(62)] + 24);
  const has = (row: number): boolean =>
    cubin.indexOf(`${name}\0`, names + cubin.readUInt32LE(row)) === names + cubin.readUInt32LE(row);
  return rows.find(has) ?? expect.unreachable(name);
}
const startOf = (name: string): number => cubin.readUInt32LE(rowOf(name) + 24);
const kernelSymbol = startOf('.symtab') + 24 * cubin.readUInt16LE(rowOf('.text.scale') + 44);

function flipped(bytes: Buffer, field: number, bit: number): Buffer {
  const copy = Buffer.from(bytes);
  copy[field + (bit >> 3)] ^= 1 << (bit & 7);
  return copy;
}

test.for<[string, number, number]>([
  ["a section's name", rowOf('.nv.constant3'), 0],
  ["a section's type", rowOf('.nv.info'), 32],
  ["a section's flags", rowOf('.text.scale') + 8, 2],
  ["a section's offset", rowOf('.nv.constant3') + 24, 5],
  ["a section's link", rowOf('.nv.info') + 40, 0],
  ["a section's info", rowOf('.nv.constant3') + 44, 24],
  ["a section's alignment", rowOf('.text.scale') + 48, 0],
  ["the function of a kernel's constants", rowOf('.nv.constant0.scale') + 44, 0],
  ['the section that relocations apply to', rowOf('.rela.nv.constant4') + 44, 0],
  ["a relocation's place", startOf('.rela.nv.constant4'), 20],
  ["a relocation's type", startOf('.rela.nv.constant4') + 8, 5],
  ["a relocation's symbol", startOf('.rela.nv.constant4') + 12, 9],
  ["a symbol's type", kernelSymbol + 4, 0],
  ["a symbol's section", kernelSymbol + 6, 0],
  ["a symbol's size", kernelSymbol + 16, 30],
  ["a note's size", startOf('.note.nv.tkinfo') + 4, 16],
  ["the place of a note's string", startOf('.note.nv.tkinfo') + 32, 28],
  ["an attribute's symbol", startOf('.nv.info') + 4, 12],
  ["the header's index of notes", 51, 7],
  ["the header's form of code", 48, 0],
])('a flipped bit in %s is refused', ([, field, bit]) => {
  expect(codeOf(() => Module.fromImages([flipped(cubin, field, bit)]))).toBe('CUDA_ERROR_INVALID_IMAGE');
});

test('a damaged cubin is refused inside a fatbin, an object and a library', () => {
  const whole = readFileSync(pathOf('plain.fatbin'));
  const start = whole.indexOf('\x7fELF');
  const damaged = flipped(whole, start + whole.readUInt32LE(start + 40) + 64 * 7 + 44, 24);
  const libraryOf = (member: Buffer): Buffer =>
    Buffer.concat([Buffer.from(`!<arch>\n${'a.o/'.padEnd(48)}${String(member.length).padEnd(10)}\`\n`), member]);
  const linking = (name: string, bytes: Buffer) => () => {
    writeFileSync(join(folder, name), bytes);
    return Module.link([pathOf('sm_90.cubin'), join(folder, name)]);
  };

  expect(linking('a.a', libraryOf(whole))().kernels).toHaveLength(2);
  expect(
    [
      linking('a.fatbin', damaged),
      linking('a.obj', Buffer.concat([Buffer.alloc(64), damaged])),
      linking('a.a', libraryOf(damaged)),
      linking('a.a', libraryOf(whole).subarray(0, -9)),
    ].map(codeOf),
  ).toEqual(Array(4).fill('CUDA_ERROR_INVALID_IMAGE'));
});

describeUnless(missing.nvcc, 'what the compilers make', () => {
  const nvcc = surveyCompilers().compilers.find(({ name }) => name === 'nvcc');
  const ways = thorough ? ['-O3', '-G', '-lineinfo', '-rdc=true', '-rdc=true -G'] : ['-rdc=true -G'];
  const capabilities = (thorough ? [75, 90, 100] : [90]).filter((each) => nvcc?.capabilities.includes(each));
  function build(name: string, flags: string): string {
    const args = [...flags.split(' '), '-x', 'cu', pathOf('varied.cuh'), '-o', join(folder, name)];
    execFileSync(nvcc.path, args, { stdio: 'pipe' });
    return join(folder, name);
  }
  const kernelsIn = (path: string): string[] =>
    Module.fromFile(path)
      .kernels.map(({ name }) => name)
      .sort();

  test.for(capabilities.flatMap((each) => ways.map((way) => `-arch=sm_${each} ${way}`)))('%s is taken', (flags) => {
    expect(kernelsIn(build('a.cubin', `-cubin ${flags}`))).toEqual(['calls', 'tiles']);
  });

  test('an object is taken, unless it is cut short', () => {
    const object = build('a.o', '-dc -arch=sm_90');
    expect(Module.link([pathOf('sm_90.cubin'), object]).kernels).toHaveLength(2);
    writeFileSync(object, readFileSync(object).subarray(0, -9));
    expect(codeOf(() => Module.link([object]))).toBe('CUDA_ERROR_INVALID_IMAGE');
  });

  test.runIf(process.env.CU_TEST_OLD_PTXAS).for(['sm_75', 'sm_90', 'sm_90 -c'])("CUDA 12.0's %s is taken", (flags) => {
    const ptx = build('a.ptx', '-ptx -arch=compute_75');
    writeFileSync(ptx, readFileSync(ptx, 'utf8').replace(/^\.version .*/m, '.version 8.0'));
    execFileSync(process.env.CU_TEST_OLD_PTXAS, ['-arch', ...flags.split(' '), ptx, '-o', `${ptx}.cubin`], {
      stdio: 'pipe',
    });
    expect(kernelsIn(`${ptx}.cubin`)).toEqual(['calls', 'tiles']);
  });
});
