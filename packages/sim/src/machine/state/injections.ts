import { isFatal } from '@cu/base';
import type { Rule } from '../../options/faults.ts';
import { Refusal } from '../common/refusal.ts';
import type { Device } from '../contexts/device.ts';
import type { State } from './state.ts';

/** The faults that a test has injected. */
export class Injections {
  #rules: (Rule & { calls: number })[] = [];
  readonly #occupiedBytes = new Map<Device, number>();

  constructor(readonly state: State) {}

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
      this.state.backlog.fault ??= refusal;
      this.state.faultTold = true;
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
