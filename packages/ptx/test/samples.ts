import { readFileSync } from 'node:fs';

/** The first three lines of a module. */
export const HEADER = '.version 8.0\n.target sm_80\n.address_size 64\n';

/** A module whose one kernel has these statements, from line 5. */
export const inKernel = (statements: string) => `${HEADER}.entry k() {\n${statements}\n}\n`;

/** What nvcc makes of `fixtures/syntax.cu`. */
export const COMPILED = readFileSync(new URL('fixtures/syntax.ptx', import.meta.url), 'utf8');

/** Syntax that the compiled sample lacks. */
export const RARE = `${HEADER}
.pragma "nounroll", "a \\" quote";
.common .global .attribute(.unified(19, 95)) .v2 .f32 pair = {0.5, -0f3F800000};
.global .s64 edges[] = {-9223372036854775807-1, 0xFFFFFFFFFFFFFFFF, 0xFF(pair+1)};
.func .attribute(.unified(1, 2)) (.reg .b32 r) f(.reg .b32 a) .noreturn;
.alias g, f;
.entry k(.param .u64 .ptr .global .align 16 p, .param .u64 .ptr q) .reqntid 32, 2 .pragma "nounroll"; {
  .loc 1 2 3, function_name .debug_str+4, inlined_at 1 5 6
  T: .calltargets f, g;
  vmad.s32.s32.s32 d, -a.b0, b.h1, c;
  ld.u32 d, [pair+4].unified;
  mov.u64 d, edges[i+1];
  setp.lt.and.s32 p|q, a, 2*WARP_SZ, !r;
  call f, ();
}
.file 1 "a.cu", 1339013327, 64118
.section .debug_str { S: .b8 0, -1 .b32 E-S }
`;
