import type { Site } from '../interface.ts';
import type { ThreadOrder } from './happens-before.ts';
import type { Sanitizer } from './sanitizer.ts';

/** What the checks need of a running thread. */
export interface CheckedThread {
  /** Absent when checks are off. */
  readonly order: ThreadOrder | undefined;
  /** The line of the barrier or shuffle at which it last waited. */
  readonly waitLine: number;
  readonly block: {
    readonly grid: { readonly sanitizer: Sanitizer | undefined; readonly caching: { forget(): void }[] };
  };
  siteAt(ptxLine: number): Site;
}
