// Turns a line of a table into instruction forms, and runs them all in one module, with a thread to each case.

import type { Rig } from '../../executor/rig.ts';
import { bitsOf, casesFor, cross } from './operands.ts';

/** What a line of a table may say besides its code. */
export interface Options {
  /**
   * The types of `d` and of the sources. `T` is the last type that the first instruction names, `D` its first, and `W`
   * is twice as wide as `T`. Any that is not given is `T`.
   */
  readonly types?: string;
  /** Leaves out forms that PTX does not have. */
  readonly except?: RegExp;
  /** Gives one value for all the results that the ISA allows, where a GPU's depends on how ptxas arranged the code. */
  readonly settle?: (result: bigint, form: Form, sources: readonly bigint[]) => bigint;
  /** For instructions that sm_90 lacks, the code that a GPU runs in their place, from their definition in the ISA. */
  readonly substitute?: (code: string) => string;
}

/** Like forms, with one test and one digest. */
export interface Family extends Options {
  readonly name: string;
  readonly forms: readonly Form[];
}

/** Code that computes `d` from `a`, `b`, `c` and `e`. */
export interface Form {
  readonly code: string;
  readonly result: string;
  readonly sources: readonly string[];
}

const SOURCES = ['a', 'b', 'c', 'e'];
const BLOCK = 64;

/**
 * In `template`, `<x|y>` stands for each of x and y, and `.T` for that type. The code may use the predicates `p` and `q`;
 * `y0`, `h0`, `r0`, `w0` and `x0` onwards, of 8 to 128 bits; 8 bytes of global memory at `[cell]`, and 16 of shared
 * memory at `[slot]`.
 */
export function family(template: string, options: Options = {}): Family {
  const choices = template.split(/<(.*?)>/).map((part, index) => (index % 2 ? part.split('|') : [part]));
  const codes = cross(choices).map((parts) => parts.join(''));
  const forms = codes.filter((code) => !options.except?.test(code)).map((code) => formOf(code, options.types));
  return { ...options, name: template, forms };
}

function formOf(code: string, given = ''): Form {
  const named = code.split(' ')[0]?.match(/(?<=\.)(pred|([busf]|bf|tf)\d+(x2)?|e\dm\dx2)\b/g) ?? [];
  const T = named.at(-1) ?? '';
  const letters: Record<string, string | undefined> = { T, D: named[0], W: `${T[0]}${2 * bitsOf(T)}` };
  const count = SOURCES.findLastIndex((name) => new RegExp(`[ {@!-]${name}\\b`).test(code)) + 1;
  const types = Array.from({ length: count + 1 }, (_, index) => given.split(' ')[index] || 'T');
  const [result = '', ...sources] = types.map((type) => letters[type] ?? type);
  return { code: code.replaceAll('.T', `.${T}`), result, sources };
}

/** The forms that take the same cases, which share a kernel. */
function groupsOf(forms: readonly Form[]): Form[][] {
  const keys = new Set(forms.map(({ sources }) => sources.join()));
  return [...keys].map((key) => forms.filter(({ sources }) => sources.join() === key));
}

const registerOf = (type: string) => (type === 'pred' ? type : `b${Math.max(bitsOf(type), 16)}`);

function kernelOf(name: string, forms: readonly Form[], rewrite: (code: string) => string): string {
  const { sources } = forms[0] as Form;
  const count = casesFor(sources).length;
  const loads = sources.map((type, index) => {
    const [source, address] = [SOURCES[index], `[from+${8 * index}]`];
    const load =
      type === 'pred'
        ? `b32 r0, ${address}; setp.ne.b32 ${source}, r0, 0`
        : `${registerOf(type)} ${source}, ${address}`;
    return `.reg .${registerOf(type)} ${source}; ld.global.${load};`;
  });
  const steps = forms.map(({ code, result }, index) => {
    const cell = `[to+${8 * count * index}]`;
    const store =
      result === 'pred'
        ? `selp.b32 r0, 1, 0, d; st.global.b32 ${cell}, r0`
        : `st.global.${registerOf(result)} ${cell}, d`;
    return `{ .reg .${registerOf(result)} d; ${rewrite(code).replaceAll('[cell]', cell)}; ${store}; }`;
  });
  return `.entry ${name}(.param .u64 cases, .param .u64 results) {
    .reg .pred p, q; .reg .b8 y<4>; .reg .b16 h<4>; .reg .b32 slot, r<6>; .reg .b64 from, to, w<4>; .reg .b128 x<2>;
    .shared .align 16 .b8 slots[${16 * BLOCK}];
    mov.u32 r0, %tid.x; mov.u32 slot, slots; mad.lo.u32 slot, r0, 16, slot;
    mov.u32 r1, %ctaid.x; mad.lo.u32 r0, r1, ${BLOCK}, r0; setp.ge.u32 p, r0, ${count}; @p ret;
    ld.param.u64 from, [cases]; mad.wide.u32 from, r0, ${8 * sources.length}, from;
    ld.param.u64 to, [results]; mad.wide.u32 to, r0, 8, to;
    ${[...loads, ...steps].join('\n')}
  }`;
}

/** The module of a family, with the code of each form rewritten if that is asked for. */
export function moduleOf({ forms }: Family, rewrite = (code: string) => code): string {
  const kernels = groupsOf(forms).map((group, index) => kernelOf(`group${index}`, group, rewrite));
  return `.version 8.3\n.target sm_90\n.address_size 64\n${kernels.join('\n')}`;
}

/** What a form gave for each of its cases. */
export interface Outcome {
  readonly form: Form;
  readonly cases: readonly (readonly bigint[])[];
  readonly results: BigUint64Array;
}

/** Runs a family's module. `output` holds the results of all the outcomes, in their order. */
export function run(rig: Rig, { forms }: Family, ptx: string) {
  const module = rig.load(ptx);
  const output = new BigUint64Array(forms.reduce((sum, { sources }) => sum + casesFor(sources).length, 0));
  const inputs: BigUint64Array[] = [];
  const outcomes: Outcome[] = [];
  let end = 0;
  for (const [index, group] of groupsOf(forms).entries()) {
    const cases = casesFor((group[0] as Form).sources);
    const operands = BigUint64Array.from(cases.flat());
    const start = end;
    for (const form of group) {
      outcomes.push({ form, cases, results: output.subarray(end, end + cases.length) });
      end += cases.length;
    }
    const shape = { grid: Math.ceil(cases.length / BLOCK), block: BLOCK };
    rig.run(rig.cu.cuModuleGetFunction(module, `group${index}`), shape, operands.slice(), output.subarray(start, end));
    inputs.push(operands);
  }
  rig.cu.cuModuleUnload(module);
  return { inputs, output, outcomes };
}

/** Names one case of a form, and its result. */
export function describeCase({ form, cases, results }: Outcome, index: number): string {
  return `${form.code} of ${cases[index]?.map(hex).join(', ')} gave ${hex(results[index] as bigint)}`;
}

/** Bits, as PTX would have them. */
export function hex(bits: bigint): string {
  return `0x${bits.toString(16)}`;
}
