import type { Footprint, Site, Span } from '../interface.ts';
import { PAGE_SHIFT, type Page, type Run } from './page.ts';
import { MemoryScope, type SiteFinder, type Sites } from './sites.ts';

const kindIn = (stamp: number): Span['kind'] => (stamp & 1 ? 'write' : 'read');
const offsetOf = (page: Page, cell: number) => page.number * 2 ** PAGE_SHIFT + cell * page.cellBytes;

/** What a launch did to a region, read from the closed pages of its shadow. */
export class PageFootprint implements Footprint {
  readonly start: number;
  readonly end: number;
  readonly writes: boolean;

  constructor(
    readonly pages: ReadonlyMap<number, Page>,
    readonly sites: Sites,
    readonly siteOf: SiteFinder,
  ) {
    let [start, end, writes] = [Infinity, 0, false];
    for (const page of pages.values()) {
      page.close();
      for (const { cell, length, stamp } of page.runs()) {
        start = Math.min(start, offsetOf(page, cell));
        end = Math.max(end, offsetOf(page, cell + length));
        writes ||= kindIn(stamp) === 'write';
      }
    }
    this.start = Math.min(start, end);
    this.end = end;
    this.writes = writes;
  }

  *spans(): Generator<Span> {
    let last: { -readonly [Key in keyof Span]: Span[Key] } | undefined;
    for (const page of this.pages.values()) {
      for (const { cell, length, stamp } of page.runs()) {
        const [start, end] = [offsetOf(page, cell), offsetOf(page, cell + length)];
        const kind = kindIn(stamp);
        const isStrong = this.sites.in(stamp).memoryScope === MemoryScope.device;
        if (last?.end === start && last.kind === kind && last.isStrong === isStrong) last.end = end;
        else {
          if (last) yield last;
          last = { start, end, kind, isStrong };
        }
      }
    }
    if (last) yield last;
  }

  siteAt(offset: number, kind: Span['kind']): Site {
    const page = this.pages.get(offset >>> PAGE_SHIFT) as Page;
    const wanted = Math.floor((offset % 2 ** PAGE_SHIFT) / page.cellBytes);
    const runs = page.runs().filter(({ cell, length }) => cell <= wanted && wanted < cell + length);
    const { cell, threadId, step, stamp } = (runs.find((run) => kindIn(run.stamp) === kind) ?? runs[0]) as Run;
    return this.siteOf(threadId + (wanted - cell) * step, this.sites.in(stamp).line);
  }
}
