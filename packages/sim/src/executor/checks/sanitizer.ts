import { getOrInsert } from '../../util/collections.ts';
import { countOf, type Dim3, placeOf } from '../dim3.ts';
import { describeSite } from '../errors.ts';
import type { Finding, Launch, Region, Site } from '../interface.ts';
import type { SharedLayout } from '../symbols/shared-layout.ts';
import type { SourceFinder } from '../symbols/sources.ts';
import { WrittenBytes } from '../written-bytes.ts';
import { Agents } from './agents.ts';
import { PageFootprint } from './footprint.ts';
import type { ThreadOrder } from './happens-before.ts';
import { Races } from './races.ts';
import { OpenPages, Shadow } from './shadow.ts';
import { MemoryScope, type SiteFinder, type Sites } from './sites.ts';
import { Taints } from './taints.ts';

/** What the checks need of a running thread. */
export interface CheckedThread {
  /** Absent when checks are off. While it issues an asynchronous operation, this is the agent's. */
  order: ThreadOrder | undefined;
  /** The line of the barrier or shuffle at which it last waited. */
  readonly waitLine: number;
  readonly block: {
    readonly grid: {
      readonly sanitizer: Sanitizer | undefined;
      readonly caching: { forget(): void }[];
      readonly clusterBlocks: number;
    };
  };
  siteAt(ptxLine: number): Site;
  lineToRecord(ptxLine: number): number;
}

/** Later ones of a kind are most often the same bug again. */
const MAX_OF_A_KIND = 2;

/** What the checks need of a compiled kernel. */
export interface CheckedKernel {
  /** Demangled, for messages. */
  name(): string;
  readonly shared: SharedLayout;
  readonly sites: Sites;
  readonly sourceAt: SourceFinder;
}

interface AccessObserver {
  see(thread: CheckedThread, line: number, shadow: Shadow, offset: number, byteCount: number): void;
}

/**
 * The checks of one launch. Their findings are held until it ends, and causes are reported before symptoms, so that a
 * bug has the same code whichever of its symptoms the seed brought up first.
 */
export class Sanitizer<Probe extends AccessObserver = AccessObserver> {
  readonly sites: Sites;
  readonly races: Races;
  readonly taints: Taints;
  readonly agents = new Agents();
  /** Told of each access while the launch is being probed for a stall. */
  probe: Probe | undefined;
  readonly #kernel: CheckedKernel;
  readonly #launch: Launch;
  readonly #siteOf: SiteFinder;
  readonly #regions = new Map<Region, Shadow>();
  readonly #sharedShadows: Shadow[] = [];
  readonly #openPages = new OpenPages();
  readonly #noted = new Map<Finding['code'], Finding>();
  #hasFenced = false;

  constructor(kernel: CheckedKernel, launch: Launch) {
    this.#kernel = kernel;
    this.#launch = launch;
    this.#siteOf = siteFinder(kernel, launch.grid, launch.block, this.agents);
    this.sites = kernel.sites;
    this.races = new Races(this.sites, this.#siteOf, this.agents, launch.isWaived);
    this.taints = new Taints(launch.isWaived);
  }

  shadowOf(region: Region): Shadow {
    return getOrInsert(this.#regions, region, ({ address, bytes, written }) => {
      const describe = (offset: number) => `offset ${offset} of ${this.#launch.memory.describe(region)}`;
      return new Shadow({ address, bytes, written, describe }, this.#openPages);
    });
  }

  /** Lets go of a region that the launch has freed, of which it may have any number. */
  release(region: Region): void {
    this.#regions.delete(region);
  }

  shadowOfShared(bytes: Uint8Array): Shadow {
    const describe = (offset: number) => this.#kernel.shared.describe(offset, this.#launch.dynamicSharedBytes);
    const shadow = new Shadow({ bytes, written: new WrittenBytes(bytes.length, false), describe });
    this.#sharedShadows.push(shadow);
    return shadow;
  }

  /** Notes a fence, or a write with the order of a release. */
  noteRelease(memoryScope: number): void {
    if (memoryScope === MemoryScope.device) this.#hasFenced = true;
  }

  /** Keeps the first finding of this code that is not waived. `message` is given the description of each site. */
  note(code: Finding['code'], sites: () => Site[], message: (...threads: string[]) => string): void {
    if (this.#noted.has(code)) return;
    const where = sites();
    if (!this.#launch.isWaived(code, where))
      this.#noted.set(code, { code, message: message(...where.map(describeSite)) });
  }

  /** The launch is over. */
  end(): void {
    const { memory, report } = this.#launch;
    this.taints.judgeCopies();
    for (const shadow of this.#sharedShadows) shadow.clear();
    const tell = (findings: Finding[]) => {
      for (const { code, message } of findings) report?.(code, message);
    };
    tell([...this.#noted.values()]);
    tell(this.races.findings().slice(0, MAX_OF_A_KIND));
    for (const [region, { pages }] of this.#regions) {
      const footprint = new PageFootprint(pages, this.sites, this.#siteOf);
      memory.touched(region, footprint, this.#hasFenced);
    }
    tell(this.taints.findings((site) => this.races.involve(site.line)).slice(0, MAX_OF_A_KIND));
  }
}

/** From the number of a thread to its place. Footprints keep this, so it holds nothing else of the launch. */
function siteFinder({ name, sourceAt }: CheckedKernel, grid: Dim3, block: Dim3, agents: Agents): SiteFinder {
  const threadCount = countOf(block);

  return (threadId, ptxLine) => {
    const index = (agents.threadOf(threadId) - 1) >>> 0;
    return {
      kernel: name(),
      block: placeOf(Math.floor(index / threadCount), grid),
      thread: placeOf(index % threadCount, block),
      ptxLine,
      source: sourceAt(ptxLine),
    };
  };
}
