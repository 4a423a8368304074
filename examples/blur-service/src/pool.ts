import { once } from 'node:events';
import { Gpu } from './gpu.ts';
import { HttpError } from './http-error.ts';
import type { Job } from './messages.ts';

interface Waiter {
  readonly job: Job;
  readonly resolve: (png: Uint8Array) => void;
  readonly reject: (error: unknown) => void;
}

/** The GPUs, and one queue for them all, so that no job waits behind a slow one while any lane is free. */
export class Pool {
  readonly gpus: readonly Gpu[];
  readonly #queue = new Set<Waiter>();

  constructor(devices: readonly number[]) {
    this.gpus = devices.map((device) => new Gpu(device).on('change', () => this.#dispatch()));
  }

  /** Whether any GPU can take jobs now. */
  get ready(): boolean {
    return this.gpus.some((gpu) => gpu.state === 'ready');
  }

  /** Resolves when each GPU's first process has started or failed. */
  async started(): Promise<void> {
    await Promise.all(this.gpus.map((gpu) => once(gpu, 'change')));
  }

  /** Blurs an image. The signal takes the job out of the queue, or if a lane has it, drops its result. */
  blur(job: Job, signal: AbortSignal): Promise<Uint8Array> {
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const waiter = { job, resolve, reject };
      signal.addEventListener('abort', () => {
        this.#queue.delete(waiter);
        reject(signal.reason);
      });
      this.#queue.add(waiter);
      this.#dispatch();
    });
  }

  /** Ends the processes. */
  async stop(): Promise<void> {
    await Promise.all(this.gpus.map((gpu) => gpu.stop()));
  }

  #dispatch(): void {
    const worthWaiting = this.gpus.some(({ state }) => state === 'ready' || state === 'starting');
    for (const waiter of this.#queue) {
      const idlest = this.gpus.reduce((best, gpu) => (gpu.freeLanes > best.freeLanes ? gpu : best));
      if (idlest.freeLanes > 0) idlest.run(waiter.job).then(waiter.resolve, waiter.reject);
      else if (worthWaiting) return;
      else waiter.reject(new HttpError(503, 'No GPU is working.'));
      this.#queue.delete(waiter);
    }
  }
}
