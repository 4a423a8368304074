import type { CudaErrorCode } from '@cu/driver';
import { Refusal } from '../refusal.ts';

/** A bug that the GPU would let pass. */
export interface Finding {
  readonly code: CudaErrorCode;
  readonly message: string;
  told: boolean;
}

/** What most work has found. */
export const noFindings: readonly Finding[] = [];

// A loop of bad launches that nobody waits for must not fill the memory, and the first few say it all.
const maxUntold = 100;
const maxShown = 3;

/** The findings that nobody has been told of yet. */
export class Findings {
  readonly #untold = new Set<Finding>();

  /** Notes a finding, and returns `known` with it. */
  add(known: readonly Finding[], code: CudaErrorCode, message: string): readonly Finding[] {
    if (this.#untold.size >= maxUntold) return known;
    // The lines are indented when the error is made.
    const finding = { code, message: message.replaceAll('\n  ', '\n'), told: false };
    this.#untold.add(finding);
    return [...known, finding];
  }

  /** One refusal for all of `findings` that are still untold, if any are. */
  tell(findings: Iterable<Finding> = this.#untold): Refusal | undefined {
    const news = [...findings].filter((finding) => this.#untold.delete(finding));
    const [first, ...rest] = news;
    if (!first) return undefined;
    for (const finding of news) finding.told = true;
    const lines = [
      first.message,
      ...rest.slice(0, maxShown - 1).map(({ code, message }) => `Also ${code}: ${message}`),
    ];
    if (news.length > maxShown) lines.push(`And ${news.length - maxShown} more.`);
    return new Refusal(first.code, lines.join('\n'));
  }
}

/** The untold findings of both lists. */
export function merged(first: readonly Finding[], second: readonly Finding[]): readonly Finding[] {
  if (second.length === 0 || first === second) return first;
  return [...new Set([...first, ...second])].filter(({ told }) => !told);
}
