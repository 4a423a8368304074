// Compares two uses of an allocation byte for byte.

import type { Span } from '../../executor/interface.ts';
import { firstIndexWhere } from '../../util/collections.ts';
import type { Bytes, Runs, Use } from './activity.ts';

/** Bytes that two uses both have, and what each did to them. */
export interface Overlap {
  readonly start: number;
  readonly end: number;
  readonly kinds: readonly [Span['kind'], Span['kind']];
}

/** A copy cannot be volatile. One of up to this size, or so small a store, sets a flag for a kernel that polls it. */
const maxFlagBytes = 8;

const kinds = { plainReads: 'read', strongReads: 'read', plainWrites: 'write', strongWrites: 'write' } as const;

/** At least one side writes, and at least one is plain. */
const conflicts: readonly (readonly [keyof Bytes, keyof Bytes])[] = [
  ['plainWrites', 'plainWrites'],
  ['plainWrites', 'plainReads'],
  ['plainReads', 'plainWrites'],
  ['plainWrites', 'strongWrites'],
  ['strongWrites', 'plainWrites'],
  ['strongWrites', 'plainReads'],
  ['plainReads', 'strongWrites'],
  ['plainWrites', 'strongReads'],
  ['strongReads', 'plainWrites'],
];

/** Bytes whose use by the two is a race, unless they are in order. */
export function conflict(first: Use, second: Use): Overlap | undefined {
  const [a, b] = [bytesOf(first), bytesOf(second)];
  for (const [ofFirst, ofSecond] of conflicts) {
    if ((ofSecond === 'strongReads' && isFlag(first)) || (ofFirst === 'strongReads' && isFlag(second))) continue;
    const run = common(a[ofFirst], b[ofSecond]);
    if (run && isSure(first, run) && isSure(second, run)) return { ...run, kinds: [kinds[ofFirst], kinds[ofSecond]] };
  }
  return undefined;
}

/** Whether `reader` polls something that `writer` sets. */
export function polls(reader: Use, writer: Use): boolean {
  const [{ strongReads }, { strongWrites, plainWrites }] = [bytesOf(reader), bytesOf(writer)];
  return Boolean(common(strongReads, strongWrites) ?? (isFlag(writer) && common(strongReads, plainWrites)));
}

/** Whether both change the same bytes with strong accesses, as in taking a lock. */
export function contend(first: Use, second: Use): boolean {
  return common(bytesOf(first).strongWrites, bytesOf(second).strongWrites) !== undefined;
}

/** Some bytes of a use. */
export function anyOf(use: Use): Omit<Overlap, 'kinds'> & { readonly kind: Span['kind'] } {
  const bytes = bytesOf(use);
  const how = (Object.keys(kinds) as (keyof Bytes)[]).findLast((each) => bytes[each].length > 0) ?? 'plainReads';
  const [start = use.footprint.start, end = use.footprint.end] = bytes[how];
  return { start, end, kind: kinds[how] };
}

/** Whether a use is so small that it may be meant as a signal. */
export function isFlag({ footprint: { start, end } }: Use): boolean {
  return end - start <= maxFlagBytes;
}

/** A vague use has surely met only a run that takes in all of it. */
function isSure({ isVague, footprint }: Use, { start, end }: { start: number; end: number }): boolean {
  return !isVague || (start === footprint.start && end === footprint.end);
}

function bytesOf(use: Use): Bytes {
  if (use.bytes) return use.bytes;
  const found: Record<keyof Bytes, number[]> = { plainReads: [], plainWrites: [], strongReads: [], strongWrites: [] };
  for (const { start, end, kind, isStrong } of use.footprint.spans()) {
    found[`${isStrong ? 'strong' : 'plain'}${kind === 'read' ? 'Reads' : 'Writes'}`].push(start, end);
  }
  for (const how of Object.keys(found) as (keyof Bytes)[]) found[how] = union(found[how]);
  use.bytes = found;
  return found;
}

/** With starts and ends sorted apart, there is a gap wherever a start lies beyond the end before it. */
function union(bounds: number[]): number[] {
  if (bounds.length <= 2) return bounds;
  const sorted = (side: number): Float64Array => new Float64Array(bounds.filter((_, i) => i % 2 === side)).sort();
  const ends = sorted(1);
  const runs: number[] = [];
  sorted(0).forEach((start, i) => {
    if (start > (runs.at(-1) ?? -1)) runs.push(start, ends[i] as number);
    else runs[runs.length - 1] = ends[i] as number;
  });
  return runs;
}

/** The first run that both have. */
function common(first: Runs, second: Runs): { start: number; end: number } | undefined {
  if (first.length > second.length) return common(second, first);
  for (let i = 0; i < first.length; i += 2) {
    const j = 2 * firstIndexWhere(second.length / 2, (run) => (second[2 * run + 1] as number) > (first[i] as number));
    if (j === second.length) break;
    const start = Math.max(first[i] as number, second[j] as number);
    const end = Math.min(first[i + 1] as number, second[j + 1] as number);
    if (start < end) return { start, end };
  }
  return undefined;
}
