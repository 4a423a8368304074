import type { CudaErrorCode } from '@cu/base';
import { Refusal } from '../common/refusal.ts';
import { knows, type Order, type Point } from './happens-before.ts';

/** A bug that the GPU would let pass. */
export interface Finding {
  readonly code: CudaErrorCode;
  readonly message: string;
  /** Where the operation is that has it. A race has two. */
  readonly points: readonly Point[];
  told: boolean;
}

/** What most work has found. */
export const noFindings: readonly Finding[] = [];

/** The code of a read of memory that was never written, which is a common symptom of a race. */
export const uninitialized = 'CU_SIM_UNINITIALIZED';

/** Races are told first and in this order, since the rest of what goes wrong depends on which side ran first. */
const raceCodes: readonly CudaErrorCode[] = ['CU_SIM_FREE_RACE', 'CU_SIM_STREAM_RACE', 'CU_SIM_COPY_RACE'];

// A loop of bad launches that nobody waits for must not fill the memory, and the first few say it all.
const maxUntold = 100;
const maxShown = 3;

const isOfAllRanks = ({ code }: Finding): boolean => code.startsWith('CU_SIM_COLLECTIVE_');
const isRace = ({ code }: Finding): boolean => raceCodes.includes(code);
const rank = (finding: Finding): number => (isRace(finding) ? raceCodes.indexOf(finding.code) : raceCodes.length);

/** The findings that nobody has been told of yet. */
export class Findings {
  readonly #untold = new Set<Finding>();
  readonly #counts = new Map<CudaErrorCode, number>();
  /** The messages that some rank of a collective has been told. Every rank has a finding of its own. */
  readonly #toldToARank = new Set<string>();
  /** The newest point when a race was last told. That race explains what work up to there found unwritten. */
  #explainedId = 0;

  constructor(readonly order: Order) {}

  /** Whether one more finding with this code would be kept. */
  hasRoomFor(code: CudaErrorCode): boolean {
    return (this.#counts.get(code) ?? 0) < maxUntold;
  }

  /** Notes a finding, and returns `known` with it. */
  add(known: readonly Finding[], code: CudaErrorCode, message: string, ...points: Point[]): readonly Finding[] {
    // The lines are indented when the error is made.
    const finding = { code, message: message.replaceAll('\n  ', '\n'), points, told: false };
    if (!this.hasRoomFor(code) || this.#isExplained(finding)) return known;
    this.#untold.add(finding);
    this.#counts.set(code, (this.#counts.get(code) ?? 0) + 1);
    return [...known, finding];
  }

  /** The races of which the host has seen a side end. */
  racesSeen(): readonly Finding[] {
    if (this.#untold.size === 0) return noFindings;
    const { host } = this.order;
    return [...this.#untold].filter((finding) => isRace(finding) && finding.points.some((point) => knows(host, point)));
  }

  /** Takes back the races whose two sides turn out to be in order after all. */
  withdraw(areOrdered: (first: Point, second: Point) => boolean): void {
    for (const finding of this.#untold) {
      const [first, second] = finding.points;
      if (first && second && areOrdered(first, second)) this.#settle(finding);
    }
  }

  /** One refusal for all of `findings` that are still untold, if any are. */
  tell(findings: Iterable<Finding>): Refusal | undefined {
    const untold = [...findings].filter(({ told }) => !told);
    if (untold.some(isRace)) {
      this.#explainedId = this.order.lastId;
      for (const finding of this.#untold) if (this.#isExplained(finding)) this.#settle(finding);
    }
    const news = untold.filter((finding) => this.#settle(finding)).sort((a, b) => rank(a) - rank(b));
    const [first, ...others] = news;
    if (!first) return undefined;
    for (const finding of news) if (isOfAllRanks(finding)) this.#toldToARank.add(finding.message);
    const rest = others.filter((finding) => !isOfAllRanks(finding) || finding.message !== first.message);
    const lines = [
      first.message,
      ...rest.slice(0, maxShown - 1).map(({ code, message }) => `Also ${code}: ${message}`),
    ];
    if (rest.length >= maxShown) lines.push(`And ${rest.length + 1 - maxShown} more.`);
    return new Refusal(first.code, lines.join('\n'));
  }

  /** One refusal for all that nobody has been told of, if there is any. */
  tellRest(): Refusal | undefined {
    return this.tell([...this.#untold].filter(({ message }) => !this.#toldToARank.has(message)));
  }

  #isExplained({ code, points }: Finding): boolean {
    return code === uninitialized && points.every(({ id }) => id <= this.#explainedId);
  }

  #settle(finding: Finding): boolean {
    if (!this.#untold.delete(finding)) return false;
    finding.told = true;
    this.#counts.set(finding.code, (this.#counts.get(finding.code) as number) - 1);
    return true;
  }
}

/** The untold findings of both lists. */
export function merged(first: readonly Finding[], second: readonly Finding[]): readonly Finding[] {
  if (second.length === 0 || first === second) return first;
  return [...new Set([...first, ...second])].filter(({ told }) => !told);
}
