import { hostPageBytes } from '@cu/driver/internal';
import { firstIndexWhere } from '../../util/collections.ts';
import type { Context } from '../contexts/context.ts';
import type { Allocation } from './allocation.ts';

/** A range of host addresses that `cuMemHostRegister` has pinned. */
interface Registration {
  readonly address: number;
  readonly byteCount: number;
  readonly context: Context;
  readonly readOnly: boolean;
  /** Where the program registered it. */
  readonly site?: string | undefined;
  /** How the devices reach it. Absent for memory that is not shared, which only its own thread can touch. */
  readonly mapping: Allocation | undefined;
}

/** The registered ranges of host memory. */
export class Registrations {
  /** By address. They never overlap. */
  readonly all: Registration[] = [];

  /** A registration that holds any of these bytes. */
  overlapping(address: number, byteCount = 1): Registration | undefined {
    const found = this.all[this.#firstEndingAfter(address)];
    return found && found.address < address + byteCount ? found : undefined;
  }

  /** The nearest registration on either side of an unregistered range, where it lies in a page of that range. */
  sharingPages(address: number, byteCount: number): Registration[] {
    const pageOf = (at: number): number => Math.floor(at / hostPageBytes());
    const next = this.#firstEndingAfter(address);
    const [below, above] = [this.all[next - 1], this.all[next]];
    return [
      ...(below && pageOf(below.address + below.byteCount - 1) === pageOf(address) ? [below] : []),
      ...(above && pageOf(above.address) === pageOf(address + byteCount - 1) ? [above] : []),
    ];
  }

  add(registration: Registration): void {
    this.all.splice(this.#firstEndingAfter(registration.address), 0, registration);
  }

  delete({ address }: Registration): void {
    this.all.splice(this.#firstEndingAfter(address), 1);
  }

  #firstEndingAfter(address: number): number {
    return firstIndexWhere(this.all.length, (index) => {
      const { address: start, byteCount } = this.all[index] as Registration;
      return start + byteCount > address;
    });
  }
}
