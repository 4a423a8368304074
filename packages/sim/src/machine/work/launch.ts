import { shortName } from '@cu/ptx/internal';
import { numberOf } from '../../executor/address-space.ts';
import { countOf, type Dim3 } from '../../executor/dim3.ts';
import type { Kernel, Launch } from '../../executor/interface.ts';
import { isWaived as isWaivedBy } from '../../options/waivers.ts';
import { attached } from '../../util/collections.ts';
import { whereabouts } from '../common/whereabouts.ts';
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
    const value = numberOf(view.getInt32(offset, true), view.getInt32(offset + 4, true));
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
  readonly cluster?: Dim3;
}

/** A launch that the driver has accepted. */
export function launchWork({ state, caller }: Call, fn: LoadedFunction, shape: LaunchShape, params: Uint8Array): Work {
  const { kernel } = fn;
  const { context } = fn.module;
  const { space, settings } = state;
  const { grid, sharedBytes: dynamicSharedBytes, cluster = kernel.requiredCluster, isCooperative } = shape;
  const block = kernel.requiredBlock ?? shape.block;
  kernel.prepare();
  const by = whereabouts(caller);
  const details = { grid, block, dynamicSharedBytes };
  const residentBlocks = Math.max(1, blocksPerMultiprocessor(fn, countOf(block), dynamicSharedBytes));
  // What its arguments pointed to when it was made, whatever has those addresses when a graph runs it.
  const allocations = settings.checks ? pointedTo(state, params) : [];
  const isWaived: Launch['isWaived'] = (code, sites) => isWaivedBy(settings.waive, code, sites);

  function task(gridWorkspace?: number): Task {
    const seed = settings.seed === 0 ? 0 : state.launchSeeds.below(2 ** 31) + 1;
    const activity: Activity = {
      kind: 'launch',
      name: nameOf(kernel),
      by,
      details,
      allocations: allocations.map(currentLife),
      touches: [],
    };
    const start: Task['start'] = (startNs, reportAlways, point) => {
      const report = settings.checks ? reportAlways : undefined;
      const memory = new KernelMemory(space, context, report, isWaived, activity, point);
      return kernel.start({
        grid,
        block,
        cluster,
        dynamicSharedBytes,
        params,
        memory,
        gridWorkspace,
        services: new KernelServices(state, memory),
        multiprocessors: context.device.profile.attributes.MULTIPROCESSOR_COUNT,
        blocksPerMultiprocessor: residentBlocks,
        instructionBudget: settings.instructionBudget,
        seed,
        startNs,
        report,
        isWaived,
      });
    };
    return { activity, start };
  }

  return {
    kind: 'launch',
    by,
    fn,
    fixed: () => ({
      UNSUPPORTED_FUNCTION_CHANGE: `in ${context}`,
      ATTRIBUTES_CHANGED: isCooperative ? 'cooperative' : 'not cooperative',
    }),
    describeSize: () => `grid (${grid.join(', ')}), block (${block.join(', ')})`,
    tasks(caller) {
      if (!isCooperative) return [task()];
      const workspace = place({ state, caller }, 8, { kind: 'variable', name: "of the grid's barrier" }, context);
      workspace.freedBy = by;
      return [task(workspace.address), { start: () => void space.release(workspace) }];
    },
  };
}
