import { describeSite, VERBS } from '../../executor/errors.ts';
import type { Span } from '../../executor/interface.ts';
import type { Party, TrackedMemory, Use } from './activity.ts';
import { anyOf, type Overlap } from './overlap.ts';

/** What to say of two uses of the same bytes. */
export function describeConflict(first: Use, second: Use, overlap: Overlap): string {
  const sides = [
    describeUse(first, overlap.start, overlap.kinds[0]),
    describeUse(second, overlap.start, overlap.kinds[1]),
  ];
  return [
    `Nothing orders two uses of ${describeBytes(first.allocation, overlap)}.`,
    ...(first.party.point.id < second.party.point.id ? sides : sides.reverse()),
    remedyFor(first.party, second.party),
  ].join('\n');
}

function remedyFor(first: Party, second: Party): string {
  if (first.batch && first.batch === second.batch) {
    return 'Both are in one batch, whose launches run in any order. Await batch.done() between them, or use launch().';
  }
  if (first.activity.node && first.activity.node.launch === second.activity.node?.launch) {
    return 'Both are nodes of one graph, with no path between them. Capture both on one stream, or make one stream wait for the other.';
  }
  return 'Put both on one stream, make the second stream wait for an event that follows the first, or wait on the host.';
}

/** What to say of a use that may come before the memory's allocation, or after its free. */
export function describeLifetime(use: Use, end: Party): string {
  const bytes = anyOf(use);
  const { kind, by } = end.activity;
  return [
    `Nothing orders a use of ${describeBytes(use.allocation, bytes)} with its ${kind}.`,
    describeUse(use, bytes.start, bytes.kind),
    end.stream ? `The ${kind} ${describeQueueing(end)}` : `The ${kind} took effect at once, on ${by}.`,
    kind === 'free'
      ? 'Free memory on the stream that uses it, or make the free wait for that stream.'
      : 'Allocate memory on the stream that uses it, or make that stream wait for the allocation.',
  ].join('\n');
}

function describeBytes(allocation: TrackedMemory, { start, end }: { start: number; end: number }): string {
  const first = start - (allocation.address - allocation.base);
  return `${end - start === 1 ? `byte ${first}` : `bytes ${first} to ${first + end - start - 1}`} of ${allocation}`;
}

function describeUse({ party, footprint }: Use, offset: number, kind: Span['kind']): string {
  const { activity } = party;
  const site = footprint.siteAt?.(offset, kind);
  const what = activity.kind === 'collective' ? activity.name : `A ${activity.kind}`;
  const who = site ? describeSite(site) : `${what} of ${activity.details.bytes} bytes`;
  return `${who} ${VERBS[kind]} there. The ${activity.kind} ${describeQueueing(party)}`;
}

function describeQueueing({ activity, stream, batch }: Party): string {
  const { node, by } = activity;
  // That a batch is made of graphs is no concern of its user's.
  if (!node || batch) return `was queued on ${stream}, by ${by}.`;
  return `was recorded by ${by}, as node ${node.index} of ${node.launch.name}. That was launched on ${stream}, by ${node.launch.by}.`;
}
