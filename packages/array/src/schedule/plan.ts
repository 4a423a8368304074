// A graph, ready to run: its launches in order, with the memory that each needs.

import { cleanUp } from '@cu/base';
import { Access, type StreamState } from '@cu/context/internal';
import { Form, type Layout } from '../core/layout.ts';
import { Storage, type Stored } from '../core/storage.ts';
import { type Graph, producersOf } from '../graph/graph.ts';
import { kernelsOf, type ScheduledKernel } from './kernels.ts';

type Launch = ScheduledKernel['launch'];

interface Step {
  /** The values that get memory before the launch. */
  readonly allocations: [value: number, form: Form][];
  readonly launch: Launch;
  /** The temporaries that are not needed after it. */
  readonly releases: number[];
}

/** How far a run of a plan has got. */
export interface Progress {
  /** Whether it has written to memory that existed before. From then on it cannot be run again. */
  hasWritten: boolean;
}

export class Plan {
  readonly #steps: readonly Step[];
  /** The launch of a plan that has no other, and allocates nothing. */
  readonly #only: Launch | undefined;
  readonly #firstInPlace: Launch | undefined;

  constructor(graph: Graph) {
    const kernels = kernelsOf(graph);
    const steps = kernels.map(({ launch }): Step => ({ allocations: [], launch, releases: [] }));
    const producers = producersOf(graph.nodes);
    const isInput = (value: number): boolean => value < graph.values.length && !producers[value];
    // Once memory that exists has been written, the plan cannot be run again. So nothing is allocated after that.
    const firstInPlace = steps.findIndex(({ launch }) =>
      launch.ranges.some(({ value, access }) => access === Access.Write && isInput(value)),
    );
    const lastUses = new Map<number, Step>();
    for (const [index, step] of steps.entries()) {
      for (const { buffer, views } of (kernels[index] as ScheduledKernel).stores) {
        if (isInput(buffer.value) || lastUses.has(buffer.value)) continue;
        const form = new Form(views[0] as Layout, buffer.dtype);
        steps[firstInPlace < 0 ? index : Math.min(index, firstInPlace)]?.allocations.push([buffer.value, form]);
        lastUses.set(buffer.value, step);
      }
      for (const { value } of step.launch.ranges) if (lastUses.has(value)) lastUses.set(value, step);
    }
    for (const [value, step] of lastUses) if (!graph.results.includes(value)) step.releases.push(value);
    this.#steps = steps;
    this.#firstInPlace = steps[firstInPlace]?.launch;
    this.#only = steps.length === 1 && lastUses.size === 0 ? steps[0]?.launch : undefined;
  }

  /**
   * Enqueues it. `values` has the graph's inputs, and gets its results, each of whose storage the caller must release. If it
   * throws, it leaves no memory, and `progress` says whether it has had any effect.
   */
  run(stream: StreamState, values: Stored[], scalars: readonly unknown[], progress?: Progress): void {
    if (this.#only) this.#only.run(stream, values, scalars);
    else this.#runSteps(stream, values, scalars, progress);
  }

  #runSteps(stream: StreamState, values: Stored[], scalars: readonly unknown[], progress?: Progress): void {
    const inputCount = values.length;
    try {
      for (const { allocations, launch, releases } of this.#steps) {
        for (const [value, form] of allocations) {
          const storage = Storage.allocate(stream, form.byteLength, false);
          storage.acquire();
          values[value] = { storage, form };
        }
        launch.run(stream, values, scalars);
        if (progress && launch === this.#firstInPlace) progress.hasWritten = true;
        for (const value of releases) {
          const { storage } = values[value] as Stored;
          delete values[value];
          storage.release();
        }
      }
    } catch (error) {
      cleanUp(values.splice(inputCount).flatMap(({ storage }) => [() => storage.release()]));
      throw error;
    }
  }
}
