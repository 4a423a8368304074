import { JitInputType } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import { errorOf } from '@cu/testing';
import { expect, onTestFinished, test } from 'vitest';
import { answer, setStack } from '../rig.mjs';
import { a, cu } from './setup.ts';

const header = '.version 8.0\n.target sm_75\n.address_size 64\n';

/** A function that returns `value`. */
const giver = (linkage: string, name: string, value: number): string =>
  `${linkage} .func (.param .b32 r) ${name}() { st.param.b32 [r], ${value}; ret; }\n`;
const call = (name: string, register: string): string =>
  `{ .param .b32 v; call.uni (v), ${name}, (); ld.param.b32 ${register}, [v]; }`;

/** Its kernel stores `theirs() + own() + shared`. */
const caller = `
  .extern .func (.param .b32 r) theirs();
  .extern .global .u32 shared;
  ${giver('', 'own', 1)}
  .visible .entry sum(.param .u64 out) {
    .reg .b32 %r<3>; .reg .b64 %p;
    ${call('theirs', '%r0')} ${call('own', '%r1')}
    ld.global.u32 %r2, [shared]; add.s32 %r0, %r0, %r1; add.s32 %r0, %r0, %r2;
    ld.param.u64 %p, [out]; st.u32 [%p], %r0; ret;
  }`;
const variable = '.visible .global .u32 shared = 300;\n';
const callee = `${variable}${giver('', 'own', 20)}
  .visible .func (.param .b32 r) theirs() { .reg .b32 %r; ${call('own', '%r')} st.param.b32 [r], %r; ret; }`;

function newLink() {
  const link = cu.cuLinkCreate();
  onTestFinished(() => {
    setStack(cu, a.context);
    cu.cuLinkDestroy(link);
    setStack(cu);
  });
  return link;
}

function linked(...inputs: string[]): Uint8Array {
  const link = cu.cuLinkCreate();
  try {
    for (const [i, text] of inputs.entries())
      cu.cuLinkAddData(link, JitInputType.PTX, Buffer.from(header + text), `input${i}`);
    return cu.cuLinkComplete(link);
  } finally {
    cu.cuLinkDestroy(link);
  }
}

function sumOf(image: Uint8Array): number {
  const module = cu.cuModuleLoadData(image);
  const [out, host] = [a.ints(1), new Int32Array(1)];
  cu.cuLaunchKernel(
    cu.cuModuleGetFunction(module, 'sum'),
    1,
    1,
    1,
    1,
    1,
    1,
    0,
    null,
    new Uint8Array(BigUint64Array.of(BigInt(out)).buffer),
  );
  cu.cuMemcpyDtoH(host, out, 4);
  cu.cuModuleUnload(module);
  return host[0];
}

test('inputs share what is visible and keep what is not, in either order, and the image outlives the link', () => {
  expect([sumOf(linked(caller, callee)), sumOf(linked(callee, caller))]).toEqual([321, 321]);
});

test('a weak definition gives way to a strong one, and may come twice', () => {
  const weak = giver('.weak', 'theirs', 50);
  expect(sumOf(linked(caller, weak, callee))).toBe(321);
  expect(sumOf(linked(caller, weak, weak, variable))).toBe(351);
});

test('an image of hundreds of kilobytes comes back whole', () => {
  const table = `.visible .global .u32 table[100000] = {${Array.from({ length: 100_000 }, (_, i) => i)}};`;
  const module = cu.cuModuleLoadData(linked(caller, callee, table));
  const last = new Uint32Array(1);
  cu.cuMemcpyDtoH(last, cu.cuModuleGetGlobal(module, 'table')[0] + 4 * 99_999, 4);
  cu.cuModuleUnload(module);
  expect(last[0]).toBe(99_999);
});

test.each([
  ['is defined nowhere', [caller, variable], /Undefined reference to 'theirs' in 'input0'/],
  ['is defined twice', [caller, callee, giver('.visible', 'theirs', 0)], /Multiple definition of 'theirs' in 'input2'/],
])("the error for a name that %s has the linker's log", (_, inputs, log) => {
  const { code, message } = errorOf(() => linked(...inputs));
  expect.soft(message).toMatch(log);
  expect(code).toBe('CUDA_ERROR_INVALID_SOURCE');
});

test('what is wrong with one input is told as it is added', () => {
  const add = (text: string, type: number = JitInputType.PTX): string =>
    answer(() => cu.cuLinkAddData(newLink(), type, Buffer.from(text), 'input'));
  expect({
    syntax: add(`${header}.entry k( {`),
    version: add(header.replace('8.0', '99.0')),
    type: add(header, 99),
  }).toEqual({ syntax: 'INVALID_PTX', version: 'UNSUPPORTED_PTX_VERSION', type: 'INVALID_VALUE' });
});

test('a link needs a context, and NULL is no link', () => {
  expect.soft(answer(() => cu.cuLinkComplete(null))).toBe('INVALID_HANDLE');
  expect.soft(answer(() => cu.cuLinkDestroy(null))).toBe('INVALID_HANDLE');
  setStack(cu);
  expect(answer(() => cu.cuLinkCreate())).toBe('INVALID_CONTEXT');
});

test('another thread can do the work of a link', async () => {
  const { callAsync } = cu[internals];
  const link = newLink();
  for (const text of [caller, callee]) {
    await callAsync(a.context, 'cuLinkAddData', link, JitInputType.PTX, Buffer.from(header + text), 'input');
  }
  expect(sumOf(await callAsync(a.context, 'cuLinkComplete', link))).toBe(321);
});
