import { Limit } from '@cu/driver';
import type { Services } from '../../executor/services.ts';
import type { Context } from '../contexts/context.ts';
import { fixLimit } from '../contexts/limits.ts';
import type { Report } from '../scheduling/operation.ts';
import { type PendingOutput, PrintfBuffer } from '../state/printf-buffer.ts';
import type { State } from '../state/state.ts';
import { KernelHeap } from './kernel-heap.ts';
import { KernelTextures } from './kernel-textures.ts';

const descriptors = { stdout: 1, stderr: 2 } as const;

/** What the driver does for one launch while it runs. */
export class KernelServices implements Services {
  readonly textures: KernelTextures;
  readonly heap: KernelHeap;
  readonly gridId: number;
  readonly warpsPerMultiprocessor: number;
  readonly #context: Context;
  readonly #pendingOutput: PendingOutput;
  readonly #buffers: { stdout?: PrintfBuffer; stderr?: PrintfBuffer } = {};

  /** `report` is absent when checks are off. */
  constructor(state: State, context: Context, report: Report | undefined) {
    const { attributes } = context.device.profile;
    this.textures = new KernelTextures(state, context, report);
    this.heap = new KernelHeap(state.space, context, report);
    this.gridId = ++context.launchCount;
    this.warpsPerMultiprocessor = attributes.MAX_THREADS_PER_MULTIPROCESSOR / attributes.WARP_SIZE;
    this.#context = context;
    this.#pendingOutput = state.pendingOutput;
  }

  print(stream: 'stdout' | 'stderr', text: string): void {
    this.#buffers[stream] ??= new PrintfBuffer(descriptors[stream], fixLimit(this.#context, Limit.PRINTF_FIFO_SIZE));
    this.#buffers[stream].add(text);
  }

  end(): void {
    if (this.#buffers.stdout) this.#pendingOutput.add(this.#buffers.stdout);
    this.#buffers.stderr?.flush();
  }
}
