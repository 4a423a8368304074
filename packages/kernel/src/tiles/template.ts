// From a tile kernel's function to a kernel for one architecture and one class of layout of each array.

import { BoundedCache, checkFlag, checkOptions, invalid } from '@cu/base';
import { Module } from '@cu/module';
import { textOfTraced } from '@cu/module/internal';
import { buildFor } from '../builds.ts';
import { type Arch, archFor, baseline } from '../emit/architectures.ts';
import { statement } from '../emit/instruction.ts';
import { Trace, traceError } from '../emit/trace.ts';
import { checkDefinition, type TracedKernel } from '../kernel.ts';
import { when } from '../language/control.ts';
import { declarationOf, type Param, paramsOf } from '../language/params.ts';
import type { ConstPointer } from '../language/pointer.ts';
import { requireTarget } from '../language/target.ts';
import { barrier } from '../language/threads.ts';
import { warpSize } from '../language/warp.ts';
import { checked } from '../source/check.ts';
import { checkCount } from './language/indexes.ts';
import { ConstTracedArray, TracedArray } from './language/traced-array.ts';
import { allocatorOf } from './memory/allocator.ts';
import { clusterBarrier, fenceForAsync } from './memory/barriers.ts';
import { type ArraySpec, Descriptor } from './memory/descriptor.ts';
import { type ArrayParam, parseParams, type TileParamType } from './params.ts';
import { checkBlockWide, writesMemory } from './plan/checks.ts';
import { carriesAcrossTiles } from './plan/dependence.ts';
import { distributionOf } from './plan/distribution.ts';
import { bestClass, type LayoutClass } from './plan/layout.ts';
import { type Plan, planFor, type TileOptions } from './plan/plan.ts';
import { TileProgram } from './plan/program.ts';
import { emitRole, takeRoles } from './plan/roles.ts';
import { type Overlap, Survey } from './plan/survey.ts';

/** A tile kernel that can be launched. It takes a pointer for each array, and then what `descriptor` makes. */
export interface TileBuild {
  readonly kernel: TracedKernel;
  readonly descriptor: Descriptor;
  readonly block: number;
  readonly sharedBytes: number;
  readonly blocksPerMultiprocessor: number;
  /** What the grid must be a multiple of. */
  readonly clusterBlocks: number;
  /** Whether any count of blocks does all the work. */
  readonly sharesOutTiles: boolean;
}

type Body = (...params: never[]) => void;

/** A user's function is traced for this at once, which finds most mistakes. */
const firstArch = 90;

/** A tile kernel's function, and a cache of its builds. */
export class TileTemplate {
  readonly name: string;
  readonly arrays: readonly ArrayParam[];
  readonly #types: TracedKernel['params'];
  readonly #params: readonly Param[];
  readonly #body: Body;
  readonly #options: TileOptions;
  /** For a user's function, all that it did the first time. */
  readonly #fingerprint: string | undefined;
  readonly #isChecked: boolean;
  readonly #builds = new BoundedCache<string, TileBuild>(64);

  /** Unless it `isChecked`, the function is one of ours, and is not called until a build is needed. */
  constructor(
    name: string,
    types: readonly TileParamType[],
    body: Body,
    options: TileOptions | undefined,
    isChecked: boolean,
  ) {
    checkDefinition('tileKernel', name, types, body);
    const { plainTypes, arrays } = parseParams(types);
    this.name = name;
    this.arrays = arrays;
    this.#types = plainTypes;
    this.#params = paramsOf(name, plainTypes, !isChecked);
    this.#options = optionsOf(options);
    this.#isChecked = isChecked;
    this.#body = isChecked ? checked(`The kernel ${name}`, body, 'dropped') : body;
    this.#fingerprint = isChecked ? this.#survey(firstArch).fingerprint : undefined;
  }

  /** The build for a device's architecture, and for arrays of these classes that overlap in these pairs. */
  build(device: number, classes: readonly LayoutClass[], overlaps: readonly Overlap[] = []): TileBuild {
    const arch = archFor(device);
    const key = `${arch} ${classes.map((each) => Object.values(each).map(Number).join(''))} ${overlaps}`;
    return this.#builds.get(key) ?? this.#builds.set(key, this.#build(arch, classes, overlaps));
  }

  #build(arch: Arch, classes: readonly LayoutClass[], overlaps: readonly Overlap[]): TileBuild {
    const { name } = this;
    if (this.#isChecked && this.#survey(firstArch).fingerprint !== this.#fingerprint) {
      throw traceError(
        `The kernel ${name} cannot be traced again: its function no longer gives the code that it gave at first.`,
        'It runs for each architecture and kind of layout, so what it reads must not change. Copy that into a const before tileKernel().',
      );
    }
    const { survey } = this.#survey(arch, overlaps);
    const plan = planFor(survey, classes, arch, this.#options);
    const { blocksPerMultiprocessor, clusterBlocks } = plan;
    const block = (plan.consumerWarps + plan.producerWarps) * warpSize;
    const [descriptor, specs] = this.#descriptorFor(classes);
    const directives = [`.reqntid ${block}`, `.minnctapersm ${blocksPerMultiprocessor}`];
    if (clusterBlocks > 1) directives.push(`.reqnctapercluster ${clusterBlocks}`);
    const params = this.#params;
    let sharedBytes = 0;
    const definition = {
      name,
      needs: { ...baseline, arch },
      blockThreads: block,
      isChecked: this.#isChecked,
      // The tensor maps are known once the body is.
      get declaration(): string {
        return declarationOf(name, [...params, descriptor], directives);
      },
      emit: () => {
        const program = new TileProgram(survey, plan, undefined);
        const result = this.#call(program, descriptor, specs);
        sharedBytes = assemble(program, plan, descriptor);
        return result;
      },
    };
    const ptx = buildFor(definition, arch);
    const [made] = Module.tracedKernels([ptx], [[...params.map(({ cType }) => cType), 'struct Arrays']]);
    const kernel = Object.assign(made as TracedKernel, {
      ptx: textOfTraced(ptx),
      params: [...this.#types, 'const uint8*'],
    });
    const { sharesOutTiles } = survey;
    return { kernel, descriptor, block, sharedBytes, blocksPerMultiprocessor, clusterBlocks, sharesOutTiles };
  }

  #survey(arch: Arch, overlaps: readonly Overlap[] = []): { survey: Survey; fingerprint: string } {
    const survey = new Survey();
    const trace = new Trace(this.name, arch, { hasLineInfo: false });
    const classes = this.arrays.map(() => bestClass);
    trace.run(() =>
      this.#call(
        new TileProgram(survey, undefined, this.#isChecked ? checked : undefined),
        ...this.#descriptorFor(classes),
      ),
    );
    const { lines, linesOf } = takeRoles(trace);
    survey.uniformLines = linesOf('uniform');
    checkBlockWide(trace, lines);
    survey.addOverlaps(overlaps);
    if (survey.stored.some((array) => survey.readAhead.has(array))) {
      throw traceError(
        `The tile kernel ${this.name} reads an array with at() that it also stores to${overlaps.length > 0 ? ', through another argument' : ''}.`,
        'Its function runs ahead of its stores, so it could get an old value. Use load(), or at() within tile.map().',
      );
    }
    survey.mayRepeatTiles = !linesOf('consumer').some(writesMemory) && !carriesAcrossTiles(lines);
    const facts = JSON.stringify({ ...survey, uniformLines: undefined });
    return { survey, fingerprint: [facts, ...linesOf('uniform', 'schedule', 'consumer')].join('\n') };
  }

  #descriptorFor(classes: readonly LayoutClass[]): [Descriptor, ArraySpec[]] {
    const specs = this.arrays.map(({ type, rank }, at) => ({
      type,
      rank: Math.max(2, rank),
      ...(classes[at] as LayoutClass),
    }));
    return [new Descriptor(`${this.name}_arrays`, specs), specs];
  }

  #call(program: TileProgram, descriptor: Descriptor, specs: readonly ArraySpec[]): unknown {
    const args: unknown[] = this.#params.map((param) => param.read());
    for (const [number, { index, rank, isConst }] of this.arrays.entries()) {
      const { origin, lengths, strides } = descriptor.extentsOf(number);
      const first = (args[index] as ConstPointer).offset(origin);
      const array = {
        ...(specs[number] as ArraySpec),
        number,
        descriptor,
        first,
        lengths,
        strides,
        isTruncated: false,
      };
      args[index] = new (isConst ? ConstTracedArray : TracedArray)(program, array, rank);
    }
    return this.#body(...(args as never[]));
  }
}

/** Puts the lines of a traced body in their final order. Returns the bytes of shared memory that it needs. */
function assemble(program: TileProgram, plan: Plan, descriptor: Descriptor): number {
  const { trace } = program;
  const { consumerWarps, producerWarps, registers, clusterBlocks } = plan;
  const { warp } = distributionOf(program);
  const sharedBytes = program.as('setup', () => allocatorOf(program).finish());
  const { linesOf } = takeRoles(trace);
  descriptor.prefetchMaps();
  trace.verbatim(linesOf('setup').join('\n'));
  if (registers) requireTarget('tileKernel', 'sm_90a');

  const consume = (): void => {
    if (registers) statement('setmaxnreg.inc.sync.aligned.u32', `${registers.consumer}`);
    emitRole(trace, 'consumer', linesOf('uniform', 'schedule', 'consumer'));
    for (const finish of program.atExit) finish();
    // The other block may still arrive at this one's barriers.
    if (clusterBlocks > 1) clusterBarrier();
  };
  const produce = (): void => {
    if (registers) statement('setmaxnreg.dec.sync.aligned.u32', `${registers.producer}`);
    when(warp.lt(consumerWarps + (plan.hasThreadCopies ? producerWarps : 1)), () => {
      emitRole(trace, 'producer', linesOf('uniform', 'schedule', 'producer'));
      if (plan.hasThreadCopies) statement('cp.async.wait_all');
    });
  };
  if (producerWarps === 0) consume();
  else {
    fenceForAsync();
    if (clusterBlocks > 1) clusterBarrier();
    else barrier();
    when(warp.lt(consumerWarps), consume, produce);
  }
  return sharedBytes;
}

function optionsOf(options: TileOptions | undefined): TileOptions {
  const call = 'tileKernel';
  checkOptions(call, options, ['warps', 'stages', 'blocksPerMultiprocessor', 'multicast']);
  const { warps, stages, blocksPerMultiprocessor, multicast = false } = options ?? {};
  if (warps !== undefined && ![1, 2, 4, 8, 12].includes(warps))
    throw invalid(call, '1, 2, 4, 8 or 12 for "warps"', warps);
  checkCount(call, 'stages', stages, 16);
  checkCount(call, 'blocksPerMultiprocessor', blocksPerMultiprocessor, 4);
  checkFlag(call, 'multicast', multicast);
  return { warps, stages, blocksPerMultiprocessor, multicast };
}
