import { type ChildProcess, fork } from 'node:child_process';
import { EventEmitter } from 'node:events';
import { HttpError } from './http-error.ts';
import type { Job, Memory, Order, Outcome, Report } from './messages.ts';
import { settings } from './settings.ts';

const startTimeoutMs = 60_000;
const firstPauseMs = 500;
/** A process that has been ready for this long was well, and the next is started with no pause. */
const longestPauseMs = 30_000;

/** Keeps a process running for one device. It emits `change` when its state or its free lanes have changed. */
export class Gpu extends EventEmitter<{ change: [] }> {
  readonly device: number;
  /** `resting` is the pause before another start, for a device whose processes keep dying. */
  state: 'starting' | 'ready' | 'resting' | 'stopped' = 'starting';
  #child: ChildProcess | undefined;
  #exited: Promise<unknown> = Promise.resolve();
  /** What settles the job of each busy lane. */
  readonly #busy = new Map<number, (outcome: Outcome) => void>();
  #timer: NodeJS.Timeout | undefined;
  #readySince = Infinity;
  #pauseMs = 0;
  #failures = 0;
  #memory: Memory | undefined;

  constructor(device: number) {
    super();
    this.device = device;
    this.#start();
  }

  get freeLanes(): number {
    return this.state === 'ready' ? settings.lanes - this.#busy.size : 0;
  }

  /** What `/health` says of it. */
  get health(): { device: number; state: string; pid?: number; failures: number } & Partial<Memory> {
    return { device: this.device, state: this.state, pid: this.#child?.pid, failures: this.#failures, ...this.#memory };
  }

  /** Gives a job to a free lane, which is then busy until it answers, whether or not the client still waits. */
  run(job: Job): Promise<Uint8Array> {
    let lane = 0;
    while (this.#busy.has(lane)) lane++;
    // A lane times its own kernels. This is for one that cannot, being stuck in the driver.
    const limitMs = settings.requestTimeoutMs + settings.kernelTimeoutMs;
    const watchdog = setTimeout(() => this.#replace(`A lane gave no answer in ${limitMs} ms.`), limitMs);
    return new Promise((resolve, reject) => {
      this.#busy.set(lane, (outcome) => {
        clearTimeout(watchdog);
        this.#busy.delete(lane);
        if ('png' in outcome) resolve(outcome.png);
        else reject(new HttpError(outcome.status, outcome.message));
      });
      this.#child?.send({ lane, job } satisfies Order);
    });
  }

  /** Ends the process for good. */
  async stop(): Promise<void> {
    this.#kill();
    this.#enter('stopped');
    await this.#exited;
  }

  #start(): void {
    const child = fork(new URL('gpu-process.js', import.meta.url), [String(this.device)], {
      serialization: 'advanced',
      execArgv: [...process.execArgv, '--expose-gc'],
      // Left to choose this threshold, glibc keeps the freed buffers of large images, for each thread.
      env: { MALLOC_MMAP_THRESHOLD_: String(128 << 10), ...process.env },
    });
    this.#child = child;
    this.#exited = new Promise((resolve) => child.once('close', resolve));
    const hear = (report: Report): void => {
      if (child === this.#child) this.#hear(report);
    };
    child.on('message', hear);
    child.on('error', (error) => hear({ kind: 'broken', reason: String(error) }));
    child.on('exit', (code, signal) => hear({ kind: 'broken', reason: `It ended with ${signal ?? code}.` }));
    this.#timer = setTimeout(() => this.#replace(`It did not start in ${startTimeoutMs} ms.`), startTimeoutMs);
    this.#enter('starting');
  }

  #hear(report: Report): void {
    if (report.kind === 'broken') {
      this.#replace(report.reason);
    } else if (report.kind === 'done') {
      this.#busy.get(report.lane)?.(report.outcome);
      this.emit('change');
    } else {
      this.#memory = report.memory;
      if (this.state === 'ready') return;
      clearTimeout(this.#timer);
      this.#readySince = performance.now();
      this.#enter('ready');
    }
  }

  #replace(reason: string): void {
    const pauseMs = performance.now() - this.#readySince > longestPauseMs ? 0 : this.#pauseMs;
    this.#pauseMs = Math.min(Math.max(firstPauseMs, 2 * pauseMs), longestPauseMs);
    this.#failures++;
    console.error(`The process of device ${this.device} failed, and is replaced in ${pauseMs} ms. ${reason}`);
    this.#kill();
    this.#timer = setTimeout(async () => {
      // Until the old process is gone, it has the device's memory.
      await this.#exited;
      if (this.state !== 'stopped') this.#start();
    }, pauseMs);
    this.#enter(pauseMs > 0 ? 'resting' : 'starting');
  }

  /** Its jobs are not tried elsewhere: any of them may be the cause, and would bring down each GPU in turn. */
  #kill(): void {
    clearTimeout(this.#timer);
    this.#child?.kill('SIGKILL');
    this.#child = undefined;
    this.#memory = undefined;
    this.#readySince = Infinity;
    for (const settle of this.#busy.values())
      settle({ status: 500, message: 'The GPU failed while it had this image.' });
  }

  #enter(state: Gpu['state']): void {
    this.state = state;
    this.emit('change');
  }
}
