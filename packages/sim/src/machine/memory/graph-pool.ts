import { attached } from '../common/attached.ts';
import type { Device } from '../contexts/device.ts';
import { footprint } from './allocation.ts';

/** The accounts of what a device's graphs allocate. They keep the most that they have needed, until it is trimmed. */
class GraphPool {
  readonly #device: Device;
  #reservedBytes = 0;
  #usedBytes = 0;

  constructor(device: Device) {
    this.#device = device;
  }

  /** How much more graphs could allocate. */
  get availableBytes(): number {
    return this.#reservedBytes - this.#usedBytes + this.#device.freeBytes;
  }

  take(byteCount: number): void {
    this.#usedBytes += footprint(byteCount);
    this.#reserve(Math.max(this.#reservedBytes, this.#usedBytes));
  }

  giveBack(byteCount: number): void {
    this.#usedBytes -= footprint(byteCount);
  }

  trim(): void {
    this.#reserve(this.#usedBytes);
  }

  #reserve(bytes: number): void {
    this.#device.takenBytes += bytes - this.#reservedBytes;
    this.#reservedBytes = bytes;
  }
}

/** The accounts of one device. */
export const graphPoolOf = attached((device: Device) => new GraphPool(device));
