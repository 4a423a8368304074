import { shortName } from '@cu/ptx/internal';
import type { Dim3, Kernel } from '../../executor/interface.ts';
import { attached } from '../../util/collections.ts';
import { whereabouts } from '../common/whereabouts.ts';
import type { Caller } from '../contexts/context.ts';
import type { Work } from '../graphs/graph.ts';
import type { Allocation } from '../memory/allocation.ts';
import { currentLife } from '../memory/graph-memory.ts';
import { blocksPerMultiprocessor, type LoadedFunction } from '../modules/module.ts';
import type { Activity } from '../races/activity.ts';
import type { Task } from '../scheduling/operation.ts';
import { KernelMemory } from '../services/kernel-memory.ts';
import { KernelServices } from '../services/kernel-services.ts';
import { place } from '../state/allocating.ts';
import type { Call } from '../state/call.ts';
import type { State } from '../state/state.ts';

const nameOf = attached((kernel: Kernel) => shortName(kernel.name));

/** The allocations, freed or not, that the arguments seem to point into, or to name by way of a texture or a surface. */
function pointedTo({ space, textures, surfaces }: State, params: Uint8Array): Allocation[] {
  const view = new DataView(params.buffer, params.byteOffset, params.length);
  const found = new Set<Allocation>();
  for (let offset = 0; offset + 8 <= params.length; offset += 8) {
    const value = view.getUint32(offset, true) + view.getUint32(offset + 4, true) * 2 ** 32;
    const allocation = space.latestAt(value) ?? (textures.get(value) ?? surfaces.get(value))?.texels.allocation;
    if (allocation) found.add(allocation);
  }
  return [...found];
}

/** What every way to launch says. */
export interface LaunchShape {
  readonly grid: Dim3;
  readonly block: Dim3;
  readonly sharedBytes: number;
  readonly isCooperative?: boolean;
  readonly cluster?: readonly number[];
}

/** A launch that the driver has accepted. */
export class Launch implements Work {
  readonly kind = 'launch';
  readonly by: string;
  readonly #state: State;
  readonly #sizes: { readonly grid: Dim3; readonly block: Dim3; readonly dynamicSharedBytes: number };
  readonly #isCooperative: boolean;
  readonly #blocksPerMultiprocessor: number;
  readonly #params: Uint8Array;
  /** What its arguments pointed to when it was made, whatever has those addresses when a graph runs it. */
  readonly #allocations: readonly Allocation[];

  constructor(
    call: Call,
    readonly fn: LoadedFunction,
    shape: LaunchShape,
    params: Uint8Array,
  ) {
    const { grid, sharedBytes, isCooperative = false } = shape;
    const block = fn.kernel.requiredBlock ?? shape.block;
    fn.kernel.prepare();
    this.#state = call.state;
    this.#params = params;
    this.by = whereabouts(call.caller);
    this.#sizes = { grid, block, dynamicSharedBytes: sharedBytes };
    this.#isCooperative = isCooperative;
    this.#blocksPerMultiprocessor = Math.max(
      1,
      blocksPerMultiprocessor(fn, block[0] * block[1] * block[2], sharedBytes),
    );
    this.#allocations = call.state.settings.checks ? pointedTo(call.state, this.#params) : [];
  }

  fixed() {
    return {
      UNSUPPORTED_FUNCTION_CHANGE: `in ${this.fn.module.context}`,
      ATTRIBUTES_CHANGED: this.#isCooperative ? 'cooperative' : 'not cooperative',
    };
  }

  describeSize(): string {
    const { grid, block } = this.#sizes;
    return `grid (${grid.join(', ')}), block (${block.join(', ')})`;
  }

  tasks(caller: Caller): Task[] {
    const state = this.#state;
    if (!this.#isCooperative) return [this.#task(state, undefined)];
    const workspace = place(
      { state, caller },
      8,
      { kind: 'variable', name: "of the grid's barrier" },
      this.fn.module.context,
    );
    workspace.freedBy = this.by;
    return [this.#task(state, workspace.address), { start: () => void state.space.release(workspace) }];
  }

  #task(state: State, gridWorkspace: number | undefined): Task {
    const { kernel, module } = this.fn;
    const { context } = module;
    const { space, settings } = state;
    const seed = settings.seed === 0 ? 0 : state.launchSeeds.below(2 ** 31) + 1;
    const activity: Activity = {
      kind: 'launch',
      name: nameOf(kernel),
      by: this.by,
      details: this.#sizes,
      allocations: this.#allocations.map(currentLife),
      touches: [],
    };
    const start: Task['start'] = (startNs, reportAlways, point) => {
      const report = settings.checks ? reportAlways : undefined;
      const services = new KernelServices(state, context, report);
      const memory = new KernelMemory(space, context, report, activity, point);
      if (report) services.textures.onUse = (texels, site) => memory.usedTexels(texels, site);
      const { grid, block, dynamicSharedBytes } = this.#sizes;
      return kernel.start({
        grid,
        block,
        dynamicSharedBytes,
        params: this.#params,
        memory,
        gridWorkspace,
        services,
        multiprocessors: context.device.profile.attributes.MULTIPROCESSOR_COUNT,
        blocksPerMultiprocessor: this.#blocksPerMultiprocessor,
        instructionBudget: settings.instructionBudget,
        seed,
        startNs,
        report,
      });
    };
    return { activity, start };
  }
}
