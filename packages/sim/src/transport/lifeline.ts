import { describeThread, hasEnded, ownTask } from '@cu/base';
import { Spinner } from './spinner.ts';

/** All that a thread needs to reach a service. It survives structured clone. */
export interface ServiceAddress {
  /** The `BroadcastChannel` on which the service takes new connections. */
  readonly channel: string;
  /** The thread that started the service, and with which it ends. */
  readonly creator: string;
  readonly memory: SharedArrayBuffer;
}

const [phase, doorbell, handshakes, serviceTask, creatorTask, heartbeat, reasonLength] = [0, 1, 2, 3, 4, 5, 6];
const [starting, ready, ended] = [0, 1, 2];
const reasonOffset = 64;

/** How long a waiting thread sleeps between looks at the service. */
export const checkIntervalMs = 50;
/** With no surer sign, a service that stays silent through this many looks has ended. */
const maxSilentChecks = 15_000 / checkIntervalMs;

/** The shared memory through which threads wake a service, and detect that it has ended. */
export class Lifeline {
  readonly #words: Int32Array;
  readonly #spinner = new Spinner();
  #lastBeat = 0;
  #silentChecks = 0;

  constructor(readonly address: ServiceAddress) {
    this.#words = new Int32Array(address.memory, 0, reasonOffset / 4);
  }

  /** The lifeline of a service that this thread is about to start. */
  static create(channel: string): Lifeline {
    const lifeline = new Lifeline({ channel, creator: describeThread(), memory: new SharedArrayBuffer(4096) });
    Atomics.store(lifeline.#words, creatorTask, ownTask());
    return lifeline;
  }

  /** Why the service has ended, if that is known. */
  get endReason(): string | undefined {
    if (Atomics.load(this.#words, phase) !== ended) return undefined;
    return Buffer.from(this.address.memory, reasonOffset, Atomics.load(this.#words, reasonLength)).toString();
  }

  /** Records the end of the service. The first reason stands. */
  end(reason: string): void {
    if (this.endReason !== undefined) return;
    Atomics.store(this.#words, reasonLength, Buffer.from(this.address.memory, reasonOffset).write(reason));
    this.#enter(ended);
  }

  /** Blocks until the service takes calls, or has ended. */
  awaitStart(): void {
    while (Atomics.wait(this.#words, phase, starting, checkIntervalMs) === 'timed-out') this.checkSilence();
  }

  /** Looks for an end that nobody recorded. */
  checkThread(): void {
    if (!hasEnded(Atomics.load(this.#words, serviceTask))) return;
    const { creator } = this.address;
    this.end(
      hasEnded(Atomics.load(this.#words, creatorTask))
        ? `The thread that made it, ${creator}, has ended.`
        : `Its service thread was terminated or ran out of memory, or the thread that made it, ${creator}, is ending.`,
    );
  }

  /** Called each time that a wait for the service has timed out. */
  checkSilence(): void {
    this.checkThread();
    if (Atomics.load(this.#words, serviceTask) !== 0) return;
    const beat = Atomics.load(this.#words, heartbeat);
    this.#silentChecks = beat === this.#lastBeat ? this.#silentChecks + 1 : 0;
    this.#lastBeat = beat;
    if (this.#silentChecks < maxSilentChecks) return;
    this.end(
      `Its service thread does not answer: it, or the thread that made it (${this.address.creator}), has ended.`,
    );
  }

  /** Tells the service that there is a request. */
  ring(): void {
    Atomics.add(this.#words, doorbell, 1);
    Atomics.notify(this.#words, doorbell);
  }

  /** Tells the service that a new connection has been posted. */
  announce(): void {
    Atomics.add(this.#words, handshakes, 1);
  }

  // The rest is for the service.

  get rings(): number {
    return Atomics.load(this.#words, doorbell);
  }

  get handshakes(): number {
    return Atomics.load(this.#words, handshakes);
  }

  claim(): void {
    Atomics.store(this.#words, serviceTask, ownTask());
  }

  open(): void {
    if (this.endReason === undefined) this.#enter(ready);
  }

  beat(): void {
    Atomics.add(this.#words, heartbeat, 1);
  }

  /** Whether the doorbell rings again within a moment. */
  ringsSoon(heard: number): boolean {
    return this.#spinner.sawChange(this.#words, doorbell, heard);
  }

  sleepUntilRing(heard: number, maxMs = Infinity): void {
    Atomics.wait(this.#words, doorbell, heard, maxMs);
  }

  #enter(next: number): void {
    Atomics.store(this.#words, phase, next);
    Atomics.notify(this.#words, phase);
  }
}
