import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { createInterface, type Interface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import type { Report } from './protocol.ts';

/** A contender's process, which is given a job as its last argument, and prints reports. */
export class ContenderProcess<R extends Report = Report> {
  readonly #child: ChildProcessByStdio<Writable, Readable, null>;
  readonly #reader: Interface;
  readonly #lines: AsyncIterator<string>;

  constructor([command = '', ...args]: readonly string[], job: object) {
    this.#child = spawn(command, [...args, JSON.stringify(job)], { stdio: ['pipe', 'pipe', 'inherit'] });
    this.#reader = createInterface(this.#child.stdout);
    this.#lines = this.#reader[Symbol.asyncIterator]();
    this.#child.on('error', (error) => console.error(error.message));
    // Writing to a process that has ended fails, and `nextReport` says so.
    this.#child.stdin.on('error', () => {});
  }

  /** Writes a line of JSON to its input. */
  send(request: object): void {
    this.#child.stdin.write(`${JSON.stringify(request)}\n`);
  }

  /** Closes its input, which tells it to end. */
  endInput(): void {
    this.#child.stdin.end();
  }

  /** Its next report, or `undefined` if it has ended. It is killed if it prints nothing for `patienceMs`. */
  async nextReport(patienceMs = 90_000): Promise<R | undefined> {
    const watchdog = setTimeout(() => {
      this.#child.kill('SIGKILL');
      // The process's own children may keep the pipe open.
      this.#reader.close();
    }, patienceMs);
    try {
      for (let line = await this.#lines.next(); !line.done; line = await this.#lines.next()) {
        if (line.value.startsWith('{"name"')) return JSON.parse(line.value);
        console.error(line.value);
        watchdog.refresh();
      }
      return undefined;
    } finally {
      clearTimeout(watchdog);
    }
  }
}
