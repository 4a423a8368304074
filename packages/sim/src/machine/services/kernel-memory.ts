import { countOfBytes, describeSite, hex, VERBS } from '../../executor/errors.ts';
import type { Access, Finding, Footprint, GlobalMemory, Launch, Region, Site } from '../../executor/interface.ts';
import { refuse } from '../common/refusal.ts';
import type { Context } from '../contexts/context.ts';
import { type AddressSpace, distance, pageBytes } from '../memory/address-space.ts';
import type { Allocation } from '../memory/allocation.ts';
import type { TexelStore } from '../memory/texel-store.ts';
import { type Activity, type Touch, touchAt } from '../races/activity.ts';
import type { Point } from '../races/happens-before.ts';
import type { Report } from '../scheduling/operation.ts';

/** Whether a context's kernels may use an allocation. */
type Permission = 'allowed' | 'other-context' | 'other-device';

/** Global memory as one launch sees it, with the checks of accesses that miss every region. */
export class KernelMemory implements GlobalMemory {
  /** A launch reports each kind of bug once: its other threads would only repeat it. */
  #reported: Set<string> | undefined;
  /** Those that it has been given, which may have been freed since. */
  readonly #owners = new Map<Region, Allocation>();
  #texels: Set<TexelStore> | undefined;
  /** Whether the access that has just strayed was waived, so that it may have another context's memory. */
  #wasWaived = false;

  /** What the launch uses is added to `activity`. `point` is its place in the order. */
  constructor(
    readonly space: AddressSpace,
    readonly context: Context,
    /** Absent when checks are off. */
    readonly report: Report | undefined,
    readonly isWaived: Launch['isWaived'],
    readonly activity: Activity,
    readonly point: Point,
  ) {}

  regionAt(address: number): Region | undefined {
    const wasWaived = this.#wasWaived;
    this.#wasWaived = false;
    const allocation = this.#nearest(address);
    if (!allocation || allocation.released || distance(allocation, address) > 0) return undefined;
    const permission = this.#permission(allocation);
    // The first use of another context's memory goes by way of `stray`, which is told the thread.
    const isToReport = permission === 'other-context' && !wasWaived && this.#wouldReport('CU_SIM_WRONG_CONTEXT');
    if (permission === 'other-device' || isToReport) return undefined;
    if (this.report) this.#owners.set(allocation.region, allocation);
    return allocation.region;
  }

  describe(region: Region): string {
    return `${this.#owners.get(region) ?? this.#nearest(region.address)}`;
  }

  touched(region: Region, footprint: Footprint, hasFenced: boolean): void {
    const allocation = this.#owners.get(region);
    if (allocation && footprint.start < footprint.end) this.activity.touches.push({ allocation, footprint });
    this.activity.hasFenced = hasFenced;
  }

  /** Told of each use of a texture or a surface. It counts as a read, since either way it conflicts with a write. */
  usedTexels(texels: TexelStore, site: () => Site): void {
    if (!this.report || this.#texels?.has(texels)) return;
    this.#texels ??= new Set();
    this.#texels.add(texels);
    const { allocation, address, pitch, size, texelBytes } = texels;
    const byteCount = Math.min((size[1] * size[2] - 1) * pitch + size[0] * texelBytes, allocation.end - address);
    if (byteCount === 0 || allocation.isFreedBefore(this.point)) return;
    this.activity.touches.push({
      ...touchOf(allocation, { kind: 'read', address, byteCount }, site()),
      isVague: true,
    });
  }

  stray(access: Access, site: Site): void {
    const allocation = this.#nearest(access.address);
    if (!allocation) refuse('ILLEGAL_ADDRESS', `${describe(access, site)}, which is near no allocation.`);
    if (this.#permission(allocation) === 'other-device') {
      const grant = allocation.origin.kind === 'pool' ? 'cuMemPoolSetAccess' : 'cuCtxEnablePeerAccess';
      refuse(
        'ILLEGAL_ADDRESS',
        `${describe(access, site)}, in ${allocation}.\nThe kernel ran on ${this.context.device}, which needs ${grant} first.`,
      );
    }

    const { address, byteCount } = access;
    if (allocation.released && !allocation.isFreedBefore(this.point)) {
      if (this.#isFirst('CU_SIM_FREE_RACE', site)) this.activity.touches.push(touchOf(allocation, access, site));
    } else if (allocation.released) {
      const message = (): string => `${describe(access, site)}, in ${allocation}.`;
      // The driver unmaps a large allocation as it frees it.
      if (!this.report && allocation.origin.kind === 'plain' && allocation.byteCount >= pageBytes) {
        refuse('ILLEGAL_ADDRESS', message());
      }
      this.#find(
        'CU_SIM_USE_AFTER_FREE',
        site,
        message,
        'Free memory only after the work that uses it, in stream order.',
      );
    } else if (address < allocation.address || address + byteCount > allocation.end) {
      const where = (): string =>
        address < allocation.address
          ? `${countOfBytes(allocation.address - address)} before the start`
          : `${countOfBytes(address + byteCount - allocation.end)} past the end`;
      this.#find(
        'CU_SIM_OUT_OF_BOUNDS',
        site,
        () => `${describe(access, site)}, reaching ${where()} of ${allocation}.`,
        "Check the kernel's index against the length, and the size of the allocation.",
      );
    } else {
      this.#find(
        'CU_SIM_WRONG_CONTEXT',
        site,
        () => `${describe(access, site)}, in ${allocation}.\nThe kernel ran in ${this.context}.`,
        "Launch it in the memory's context, or copy the memory.",
      );
    }
  }

  /** Where an address has been given out again, the launch means the allocation that was there when it was queued. */
  #nearest(address: number): Allocation | undefined {
    const resident = this.space.nearest(address);
    const named = this.activity.allocations.find(({ base }) => base === resident?.base);
    return (named as Allocation | undefined) ?? resident;
  }

  #permission({ origin, context: owner }: Allocation): Permission {
    const { device, peers } = this.context;
    if (origin.kind === 'host') return 'allowed';
    if (origin.kind === 'pool') {
      if (origin.pool.grants.has(device)) return 'allowed';
      if (origin.pool.device !== device) return 'other-device';
      if (owner.destroyedBy || owner.device !== device) return 'allowed';
    }
    if (origin.kind === 'graph' && owner.destroyedBy && owner.device === device) return 'allowed';
    if (owner === this.context || peers.has(owner)) return 'allowed';
    return owner.device === device ? 'other-context' : 'other-device';
  }

  #wouldReport(code: string): boolean {
    return this.report !== undefined && !this.#reported?.has(code);
  }

  #isFirst(code: Finding['code'], site: Site): boolean {
    if (!this.#wouldReport(code)) return false;
    this.#wasWaived = this.isWaived(code, [site]);
    if (this.#wasWaived) return false;
    this.#reported ??= new Set();
    this.#reported.add(code);
    return true;
  }

  #find(code: Finding['code'], site: Site, message: () => string, remedy: string): void {
    if (this.#isFirst(code, site)) this.report?.(code, `${message()}\n${remedy}`);
  }
}

function describe({ kind, byteCount, address }: Access, site: Site): string {
  return `${describeSite(site)} ${VERBS[kind]} ${countOfBytes(byteCount)} at ${hex(address)}`;
}

/** A use that the executor keeps no footprint of. */
function touchOf(allocation: Allocation, { address, byteCount, kind }: Access, site: Site): Touch {
  const { footprint } = touchAt(allocation, address, byteCount, kind === 'read' ? 'read' : 'write');
  return { allocation, footprint: { ...footprint, siteAt: () => site } };
}
