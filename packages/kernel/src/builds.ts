// From kernels' functions to the PTX that each architecture gets.

import { type CudaError, cudaError } from '@cu/base';
import type { TracedPtx } from '@cu/module/internal';
import { baselinePtx, laterPtx } from '@cu/ptx/internal';
import { type Arch, archFor, baseline, headerFor, meets, nameOf, type Requirement } from './emit/architectures.ts';
import { SourceFiles, withoutLineInfo } from './emit/line-info.ts';
import { combined, Trace, traceError } from './emit/trace.ts';
import { mayStartEarly } from './language/early-start.ts';

/** A kernel that has yet to be traced. */
export interface Definition {
  readonly name: string;
  /** Its text up to the brace that opens its body. */
  readonly declaration: string;
  readonly needs: Requirement;
  /** How many threads its blocks have, if it runs with only one size. */
  readonly blockThreads: number | undefined;
  /** Whether it is a user's, whose function may read something that changes. */
  readonly isChecked: boolean;
  /** Emits its body. */
  emit(): unknown;
}

/** A kernel, as it was traced for one architecture. */
interface Traced {
  readonly definition: Definition;
  readonly trace: Trace;
}

type Needs = Pick<Trace, 'name' | 'needs'>;

/** A function that asks for its target is first told of this, the oldest that CUDA 13 assembles for. */
const firstArch = 75;

/** The builds of kernels that share a module. */
export class Builds {
  /** Those that are made at once, the oldest first. Unless a kernel asks for its target, there are no others. */
  readonly initial: readonly TracedPtx[];
  /** Whether every device can take the newest of the initial builds that is not too new for it. */
  readonly suitAll: boolean;
  /** Kept only if a kernel asks, since they hold all that its function closes over. */
  readonly #first: readonly Traced[] | undefined;
  readonly #needs: readonly Needs[];
  /** The architectures of the initial builds. */
  readonly #steps: readonly Arch[];
  readonly #made = new Map<Arch, TracedPtx>();

  constructor(definitions: readonly Definition[]) {
    const [arch, traced] = traceForOldest(definitions);
    const traces = traced.map(({ trace }) => trace);
    const needs = needsOf(traces);
    const later = traces.flatMap(({ steps }) => [...steps]).filter((step) => step > needs.arch && !needs.isSpecific);
    this.#first = traces.some(({ hasAsked }) => hasAsked) ? traced : undefined;
    this.#needs = traces.map(({ name, needs }) => ({ name, needs }));
    this.#steps = this.#first ? [arch] : [...new Set([needs.arch, ...later])].sort((a, b) => a - b);
    this.initial = this.#steps.map((step) => this.#build(step, traced));
    this.suitAll = !this.#first && needs === baseline;
  }

  /** The build for a device, which is traced if need be. Throws if the kernels cannot run there. */
  for(device: number): TracedPtx {
    if (!this.#first) {
      checkMet(device, this.#needs);
      return this.#made.get(this.#steps.findLast((step) => step <= device) as Arch) as TracedPtx;
    }
    const arch = archFor(device);
    const made = this.#made.get(arch);
    if (made && arch === device) return made;
    const traced = this.#first.map((first) => traceAgain(first, arch));
    const traces = traced.map(({ trace }) => trace);
    // An architecture that is not known here must meet the needs itself, and as what it is taken for.
    for (const each of [device, arch]) checkMet(each, traces);
    return made ?? this.#build(arch, traced);
  }

  #build(arch: Arch, traced: readonly Traced[]): TracedPtx {
    const build = ptxOf(arch, traced);
    this.#made.set(arch, build);
    return build;
  }
}

/** The build of a kernel for one architecture. Throws if the kernel cannot run there. */
export function buildFor(definition: Definition, arch: Arch): TracedPtx {
  const trace = traceFor(definition, arch);
  checkMet(arch, [trace]);
  return ptxOf(arch, [{ definition, trace }]);
}

function ptxOf(arch: Arch, traced: readonly Traced[]): TracedPtx {
  const traces = traced.map(({ trace }) => trace);
  const ptxVersion = traces.reduce((version, trace) => laterPtx(version, trace.ptxVersion), baselinePtx);
  const files = new SourceFiles();
  const kernels = traced.map(({ definition: { declaration }, trace }) => {
    const body = trace.positionCount > 0 ? files.adopt(trace.statements(arch)) : trace.statements(arch);
    return { declaration, body, mayStartEarly: mayStartEarly(trace, arch, body) };
  });
  return {
    header: headerFor({ ...needsOf(traces), arch }, ptxVersion),
    functions: [...files.directives, ...new Map(traces.flatMap(({ prelude }) => [...prelude])).values()],
    kernels,
  };
}

/** Traces for `firstArch`, or for a later one where a kernel that asks turns out to need that. */
function traceForOldest(definitions: readonly Definition[]): [Arch, Traced[]] {
  let arch = Math.max(firstArch, ...definitions.map(({ needs }) => needs.arch)) as Arch;
  for (;;) {
    const traced = definitions.map((definition) => ({ definition, trace: traceFor(definition, arch) }));
    const traces = traced.map(({ trace }) => trace);
    if (!traces.some(({ hasAsked }) => hasAsked)) return [arch, traced];
    const needed = needsOf(traces).arch;
    if (needed <= arch) {
      checkMet(arch, traces);
      return [arch, traced];
    }
    arch = needed;
  }
}

const codeOf = (trace: Trace): string => withoutLineInfo(trace.statements());

function traceAgain(first: Traced, arch: Arch): Traced {
  const { definition, trace } = first;
  if (!trace.hasAsked) return first;
  if (definition.isChecked && codeOf(traceFor(definition, trace.arch as Arch)) !== codeOf(trace)) {
    throw traceError(
      `The kernel ${definition.name} cannot be traced for sm_${arch}: its function no longer gives the code that it gave at first.`,
      'A function that calls target() runs again for each architecture, so what it reads must not change. Copy that into a const before kernel().',
    );
  }
  return { definition, trace: traceFor(definition, arch) };
}

/** The trace is cut short if the kernel asks for its target and needs another, which `checkMet` then reports. */
function traceFor({ name, needs, blockThreads, emit }: Definition, arch: Arch): Trace {
  const trace = new Trace(name, arch);
  trace.blockThreads = blockThreads;
  trace.require(needs);
  try {
    trace.run(emit);
  } catch (error) {
    if (!trace.isForOtherTarget) throw error;
  }
  return trace;
}

function needsOf(traces: readonly Trace[]): Requirement {
  return traces.reduce((all, { name, needs }) => combined(name, all, needs), baseline);
}

function checkMet(device: number, kernels: readonly Needs[]): void {
  const unmet = kernels.find(({ needs }) => !meets(device, needs));
  if (unmet) throw unsupported(device, unmet);
}

function unsupported(device: number, { name, needs }: Needs): CudaError {
  const capability = (arch: number): string => `compute capability ${Math.floor(arch / 10)}.${arch % 10}`;
  const range = needs.isSpecific ? `${capability(needs.arch)} and no other` : `${capability(needs.arch)} or later`;
  return cudaError(
    'CU_UNSUPPORTED_ARCHITECTURE',
    `The kernel ${name} needs ${nameOf(needs)} (${range}), and cannot run on sm_${device} (${capability(device)}).`,
    `The need comes from ${needs.by}.`,
    `Use such a device, or give the kernel another path for this one: if (target().arch ${needs.isSpecific ? '===' : '>='} ${needs.arch}) { ... } else { ... }.`,
  );
}
