import type { CudaErrorCode } from '@cu/base';
import { isFatal } from '@cu/base';
import type { FunctionName } from '@cu/driver/internal';
import type { Device } from './device.ts';
import { Refusal } from './refusal.ts';
import type { State } from './state.ts';

/** Calls of one function that are to fail. */
export interface Rule {
  readonly name: FunctionName;
  readonly code: CudaErrorCode;
  /** The first to fail, counting from 1. */
  readonly nth: number;
  readonly times: number;
}

/** The trouble that a test has asked for. */
export class Injections {
  readonly #state: State;
  #rules: (Rule & { calls: number })[] = [];
  readonly #occupiedBytes = new Map<Device, number>();

  constructor(state: State) {
    this.#state = state;
  }

  add(rule: Rule): void {
    this.#rules.push({ ...rule, calls: 0 });
  }

  /** Counts a call of the program's, and refuses it if its turn has come. */
  intercept(name: string): void {
    let due: Rule | undefined;
    for (const rule of this.#rules) {
      if (rule.name === name && ++rule.calls >= rule.nth && rule.calls < rule.nth + rule.times) due ??= rule;
    }
    if (!due) return;
    const refusal = new Refusal(due.code, `This was injected, by fail('${name}').`);
    if (isFatal(due.code)) {
      this.#state.backlog.fault ??= refusal;
      this.#state.faultTold = true;
    }
    throw refusal;
  }

  /** Takes a device's free memory, as another process would. */
  occupy(device: Device, leaveBytes: number): void {
    const bytes = Math.max(0, device.freeBytes - leaveBytes);
    device.takenBytes += bytes;
    this.#occupiedBytes.set(device, bytes + (this.#occupiedBytes.get(device) ?? 0));
  }

  clear(): void {
    this.#rules = [];
    for (const [device, bytes] of this.#occupiedBytes) device.takenBytes -= bytes;
    this.#occupiedBytes.clear();
  }
}
