// What is known of PTX's instructions, as far as checking inline PTX needs. The driver's assembler knows the rest.

import type { Instruction } from '@cu/ptx';
import type { Architecture } from '../emit/architectures.ts';

const words = (text: string): string[] => text.trim().split(/\s+/);

/** The version of PTX whose opcodes these are. */
export const newestKnownPtx = '9.0';

/** Every opcode. */
export const opcodes: ReadonlySet<string> = new Set(
  words(`
    abs activemask add addc alloca and applypriority atom bar barrier bfe bfi bfind bmsk bra brev brkpt brx call
    clusterlaunchcontrol clz cnot copysign cos cp createpolicy cvt cvta discard div dp2a dp4a elect ex2 exit fence fma fns
    getctarank griddepcontrol isspacep istypep ld ldmatrix ldu lg2 lop3 mad mad24 madc mapa match max mbarrier membar min
    mma mov movmatrix mul mul24 multimem nanosleep neg not or pmevent popc prefetch prefetchu prmt rcp red redux rem ret
    rsqrt sad selp set setmaxnreg setp shf shfl shl shr sin slct sqrt st stackrestore stacksave stmatrix sub subc suld suq
    sured sust szext tanh tcgen05 tensormap testp tex tld4 trap txq vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2
    vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4 wgmma wmma xor`),
);

/** The registers that a thread can read without declaring them. */
export const specialRegister = new RegExp(
  `^%(${words(`
    n?tid laneid n?warpid n?ctaid n?smid gridid is_explicit_cluster n?clusterid cluster_n?cta(id|rank)
    lanemask_(eq|le|lt|ge|gt) clock(_hi|64)? pm[0-7](_64)? envreg\\d+ globaltimer(_lo|_hi)? reserved_smem_offset_\\w+
    (total|aggr|dynamic)_smem_size current_graph_exec`).join('|')})$`,
);

/** What every form of an instruction needs, by how its name starts. The first row that fits counts. */
const needs: readonly (readonly [RegExp, Architecture])[] = [
  [/^wgmma\b/, 'sm_90a'],
  [/^(cp\.(reduce\.)?async\.bulk|barrier\.cluster|stmatrix|elect|mapa|getctarank|griddepcontrol|multimem)\b/, 'sm_90'],
  [/^(cp|mbarrier|redux|createpolicy|applypriority|discard)\b/, 'sm_80'],
  [/^mma\b.*\.(m16n8k(16|32|64|128|256)|bf16|tf32|f64)\b/, 'sm_80'],
  [/^(ldmatrix|movmatrix|tanh|mma\b.*\.m16n8k8)\b/, 'sm_75'],
];

/** An instruction's opcode and modifiers, as they are written. */
export function fullName({ opcode, modifiers }: Instruction): string {
  return [opcode, ...modifiers].join('.');
}

/** The architecture that an instruction is sure to need. */
export function needOf(instruction: Instruction): Architecture | undefined {
  const name = fullName(instruction);
  return needs.find(([pattern]) => pattern.test(name))?.[1];
}

/** The operands of the common instructions: `t` has the instruction's type, `w` is 32 bits, and `p` is a predicate. */
const forms = new Map(
  Object.entries({
    tt: 'abs brev cnot cos ex2 lg2 neg not rcp rsqrt sin sqrt tanh',
    ttt: 'add addc and copysign div mul mul24 or rem sub subc xor',
    tttt: 'fma mad mad24 madc prmt sad',
    ttw: 'shl shr',
    ttww: 'bfe',
    tttww: 'bfi',
    tttp: 'selp',
    wt: 'bfind clz popc',
  }).flatMap(([form, names]) => words(names).map((name) => [name, form] as const)),
);

const typeName = /^(pred|[bsuf](16|32|64)|b?f16(x2)?|bf16)$/;

/** The PTX type of each operand of an instruction, where that is known here. */
export function operandTypesOf({ opcode, modifiers }: Instruction): string[] | undefined {
  const [type, ...others] = modifiers.filter((modifier) => typeName.test(modifier));
  if (!type || others.length > 0 || modifiers.includes('wide')) return undefined;
  return forms
    .get(opcode)
    ?.split('')
    .map((letter) => ({ w: 'u32', p: 'pred' })[letter] ?? type);
}

/** Whether a register that is declared as `register` can be an operand of the type `wanted`. */
export function fits(register: string, wanted: string): boolean {
  const bitsOf = (type: string): number => (type.endsWith('x2') ? 32 : Number(/\d+/.exec(type)?.[0] ?? 1));
  const isFloatForInteger = register.startsWith('f') && /^[su]/.test(wanted);
  return bitsOf(register) === bitsOf(wanted) && !isFloatForInteger;
}
