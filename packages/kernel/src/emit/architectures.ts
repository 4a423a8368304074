// The architectures that a kernel can be traced for, and what code can need of them.

import { invalid } from '@cu/base';
import { laterPtx } from '@cu/ptx/internal';

/** For each: the first PTX that names it, from CUDA 12.0's on, and the most shared memory of a block. */
const table = {
  70: { ptx: '8.0', sharedKiB: 96 },
  75: { ptx: '8.0', sharedKiB: 64 },
  80: { ptx: '8.0', sharedKiB: 163 },
  86: { ptx: '8.0', sharedKiB: 99 },
  87: { ptx: '8.0', sharedKiB: 163 },
  89: { ptx: '8.0', sharedKiB: 99 },
  90: { ptx: '8.0', sharedKiB: 227 },
  100: { ptx: '8.6', sharedKiB: 227 },
  103: { ptx: '8.8', sharedKiB: 227 },
  110: { ptx: '9.0', sharedKiB: 227 },
  120: { ptx: '8.7', sharedKiB: 99 },
  121: { ptx: '8.8', sharedKiB: 99 },
};

/** An architecture by its number: 90 for sm_90, which is compute capability 9.0. */
export type Arch = keyof typeof table;

/** An architecture and all later ones, or with an `a` that architecture alone, whose own instructions can then be used. */
export type Architecture = `sm_${70 | 75 | 80 | 86 | 87 | 89}` | `sm_${90 | 100 | 103 | 110 | 120 | 121}${'' | 'a'}`;

/** What a kernel is being traced for. */
export interface Target {
  /** 75 for sm_75, 90 for sm_90, and so on. */
  readonly arch: number;
  /** The most shared memory that a block can have, declared and asked for by the launch together. */
  readonly maxSharedBytes: number;
}

/** What code needs of a device. */
export interface Requirement {
  readonly arch: Arch;
  /** Whether later architectures will not do. */
  readonly isSpecific: boolean;
  /** What needs it, for messages. */
  readonly by: string;
}

/** All of them, the oldest first. */
export const architectures = Object.keys(table).map(Number) as readonly Arch[];

/** What every kernel needs: the first architecture whose threads can wait for each other. */
export const baseline: Requirement = { arch: 70, isSpecific: false, by: 'every kernel in TypeScript' };

const firstSpecific = 90;

/** The requirement that `name` stands for. `what` says where it was given to `call`. */
export function requirementOf(call: string, name: unknown, what: string, by = call): Requirement {
  const [, digits = '', suffix] = /^sm_(\d+)(a?)$/.exec(typeof name === 'string' ? name : '') ?? [];
  const arch = Number(digits) as Arch;
  if (Object.hasOwn(table, digits) && (!suffix || arch >= firstSpecific)) return { arch, isSpecific: !!suffix, by };
  const known = architectures.map((each) => `sm_${each}`).join(', ');
  throw invalid(call, what, name, `Name one of ${known}, from sm_${firstSpecific} on also with an "a".`);
}

/** Such as `sm_90a`. */
export function nameOf({ arch, isSpecific }: Requirement): string {
  return `sm_${arch}${isSpecific ? 'a' : ''}`;
}

/** Whether a device of this architecture meets a requirement. */
export function meets(device: number, { arch, isSpecific }: Requirement): boolean {
  return isSpecific ? device === arch : device >= arch;
}

/** The one of two requirements that implies the other, unless no device meets both. */
export function stricter(a: Requirement, b: Requirement): Requirement | undefined {
  const implies = (x: Requirement, y: Requirement): boolean => meets(x.arch, y) && (x.isSpecific || !y.isSpecific);
  if (implies(a, b)) return a;
  return implies(b, a) ? b : undefined;
}

/** What code for a device is traced for: its own architecture, or else the newest before it that is known here. */
export function archFor(device: number): Arch {
  return architectures.findLast((arch) => arch <= device) ?? baseline.arch;
}

/** What a kernel is told of an architecture. */
export function targetOf(arch: Arch): Target {
  return Object.freeze({ arch, maxSharedBytes: table[arch].sharedKiB << 10 });
}

/** The directives that start a module with this requirement, whose instructions are those of the version `ptx`. */
export function headerFor(requirement: Requirement, ptx: string): string {
  return `.version ${laterPtx(ptx, table[requirement.arch].ptx)}\n.target ${nameOf(requirement)}\n.address_size 64`;
}
