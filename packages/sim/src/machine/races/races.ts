// Races between operations. Each is compared, as it ends, with those that ran earlier and do not precede it. Which
// of two runs first is up to the seed, but the pair is found either way.

import { isWaived, type Waiver } from '../../options/waivers.ts';
import type { Party, RaceCode, TrackedMemory, Use } from './activity.ts';
import { Independence } from './batch.ts';
import { type Findings, noFindings } from './findings.ts';
import { Handovers } from './handovers.ts';
import { type Point, precedes } from './happens-before.ts';
import { History } from './history.ts';
import { describeConflict, describeLifetime } from './messages.ts';
import { anyOf, conflict } from './overlap.ts';

const everything = { start: 0, end: Number.MAX_SAFE_INTEGER, writes: true };

const isKernel = ({ party: { activity } }: Use): boolean =>
  activity.kind === 'launch' || activity.kind === 'collective';

/** Finds races between streams, with copies and fills, and with allocations and frees. */
export class Races {
  readonly history = new History();
  readonly #handovers = new Handovers();
  readonly #independence = new Independence();

  constructor(
    readonly findings: Findings,
    readonly waivers: readonly Waiver[],
  ) {}

  /** Notes an operation as it is queued. All is known of an allocation or a free by then. */
  expect(party: Party): void {
    const { kind, allocations } = party.activity;
    if (kind !== 'allocation' && kind !== 'free') return;
    const allocation = allocations[0] as TrackedMemory;
    allocation.lifetime[kind] = party;
    for (const use of this.history.rivals(allocation, party.point, everything)) this.#checkLifetime(use, party);
  }

  /** Notes that each of the operations at `receivers` has waited for the data of all those at `senders`. */
  handOver(senders: readonly Point[], receivers: readonly Point[]): void {
    for (const from of senders) for (const to of receivers) if (from !== to) this.#handovers.add(from, to);
    this.#withdrawExcused();
  }

  /** Checks an operation that has run, and remembers it. */
  record(party: Party): void {
    for (const use of this.check(party)) {
      this.history.add(use);
      this.#independence.add(use);
    }
  }

  /** Checks what is known of an operation, whether it has run or not, against those that have. */
  check(party: Party): Use[] {
    const uses = party.activity.touches.map(({ allocation, footprint, isVague }): Use => {
      return { allocation, footprint, isVague, party, coverings: 0, bytes: undefined };
    });
    const pairs: [Use, Use][] = [];
    for (const use of uses) {
      for (const rival of this.history.rivals(use.allocation, party.point, use.footprint)) pairs.push([use, rival]);
    }

    // A signal in one allocation excuses what is done to another, so all signals come first.
    const hasSignals = pairs.filter((pair) => this.#handovers.note(...pair)).length > 0;
    if (hasSignals) this.#withdrawExcused();
    for (const use of uses) {
      const { allocation, free } = use.allocation.lifetime;
      if (allocation && !precedes(allocation.point, party.point)) this.#checkLifetime(use, allocation);
      if (free && !precedes(party.point, free.point)) this.#checkLifetime(use, free);
    }
    for (const pair of pairs) this.#checkPair(...pair);
    for (const use of uses) for (const rival of this.#independence.rivals(use)) this.#checkPair(use, rival);
    this.#handovers.trim();
    return uses;
  }

  /** A signal may come to light only after the race that it excuses has been found. */
  #withdrawExcused(): void {
    this.findings.withdraw((first, second) => this.#handovers.connect(first, second));
  }

  #checkLifetime(use: Use, end: Party): void {
    const code = 'CU_SIM_FREE_RACE';
    if (!this.#isNews(code, use.party)) return;
    const { start, kind } = anyOf(use);
    if (isWaived(this.waivers, code, [use.footprint.siteAt?.(start, kind)])) return;
    this.#report(code, use.party, end, () => describeLifetime(use, end));
  }

  #checkPair(use: Use, rival: Use): void {
    const code = isKernel(use) && isKernel(rival) ? 'CU_SIM_STREAM_RACE' : 'CU_SIM_COPY_RACE';
    const overlap = this.#isNews(code, use.party) && conflict(use, rival);
    if (!overlap) return;
    const { start, kinds } = overlap;
    const sites = [use.footprint.siteAt?.(start, kinds[0]), rival.footprint.siteAt?.(start, kinds[1])];
    if (isWaived(this.waivers, code, sites)) return;
    this.#report(code, use.party, rival.party, () => describeConflict(use, rival, overlap));
  }

  #isNews(code: RaceCode, party: Party): boolean {
    return !party.reported?.includes(code) && this.findings.hasRoomFor(code);
  }

  #report(code: RaceCode, party: Party, other: Party, message: () => string): void {
    if (this.#handovers.connect(party.point, other.point)) return;
    party.reported = [...(party.reported ?? []), code];
    this.findings.add(noFindings, code, message(), party.point, other.point);
  }
}
