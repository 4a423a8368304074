import { ContenderProcess } from '../cases/process.ts';
import { crashed } from '../cases/protocol.ts';
import type { Reply, Request, TensorJob } from './protocol.ts';

/** A process that answers requests, one at a time. After a fault, a crash or a hang, the next request starts a new one. */
export class Server {
  readonly #command: readonly string[];
  readonly #job: TensorJob;
  readonly #patienceMs: number | undefined;
  #process: ContenderProcess<Reply> | undefined;
  #canStart = true;

  /** `patienceMs` is the longest that a request may take. */
  constructor(command: readonly string[], job: TensorJob, patienceMs?: number) {
    this.#command = command;
    this.#job = job;
    this.#patienceMs = patienceMs;
  }

  /** The reply, which has an `error` if the request failed in any way. */
  async ask(request: Request): Promise<Reply> {
    const { name } = request;
    if (!this.#process && this.#canStart) {
      this.#process = new ContenderProcess(this.#command, this.#job);
      this.#canStart = (await this.#process.nextReport()) !== undefined;
    }
    if (!this.#process || !this.#canStart) return { name, error: 'The process did not start.' };
    this.#process.send(request);
    const reply = (await this.#process.nextReport(this.#patienceMs)) ?? { name, error: crashed, isFatal: true };
    if (reply.isFatal) this.stop();
    return reply;
  }

  /** Lets the process end. */
  stop(): void {
    this.#process?.endInput();
    this.#process = undefined;
  }
}
