import type { Contender } from '../common/figures.ts';
import { formatTime, markdown, median, missed, type Results } from '../common/table.ts';
import type { Case } from './case.ts';
import { distance, firstDifference } from './checksum.ts';
import { type Quantity, samplesOf } from './protocol.ts';

/** A target for our time, as a multiple of that of the fastest of some peers. */
export interface Target {
  /** What the summary calls those peers. */
  readonly against: string;
  readonly peers: readonly Contender[];
  /** The most for the geometric mean of the cases, and for any one. */
  readonly mean?: number;
  readonly worst?: number;
}

/** The median of a contender's samples, or NaN if it did not run the case. */
export function medianOf(results: Results, who: Contender, name: string, quantity: Quantity): number {
  return median(samplesOf(results, who, name, quantity) ?? [Number.NaN]);
}

/** A ratio, what it is of, and its limit if it has one. */
export function verdict(ratio: number, limit: number | undefined, of = ''): string {
  const digits = ratio < 0.1 ? 3 : 2;
  return ratio.toFixed(digits) + of + (limit === undefined ? '' : ` (${limit})${missed(ratio <= limit)}`);
}

/** Our time in each case, as a multiple of that of the target's fastest peer. */
function worstFirst(cases: readonly Case[], results: Results, quantity: Quantity, { peers }: Target) {
  const ratioOf = (name: string): number => {
    const timeOf = (who: Contender): number => medianOf(results, who, name, quantity);
    return timeOf('cu') / Math.min(...peers.map(timeOf).filter(Number.isFinite)) || Number.NaN;
  };
  return cases.map(({ name }) => ({ name, ratio: ratioOf(name) })).sort((a, b) => (b.ratio || 0) - (a.ratio || 0));
}

/** A line on how the cases meet a target, or none if its peers ran no case. */
export function summaryOf(cases: readonly Case[], results: Results, quantity: Quantity, target: Target): string[] {
  const compared = worstFirst(cases, results, quantity, target).filter(({ ratio }) => ratio > 0);
  const [worst] = compared;
  if (!worst) return [];
  const mean = Math.exp(compared.reduce((sum, { ratio }) => sum + Math.log(ratio), 0) / compared.length);
  return [
    `- Against ${target.against}, over ${compared.length} of ${cases.length}: geometric mean ${verdict(mean, target.mean)}, ` +
      `worst ${verdict(worst.ratio, target.worst)}, for ${worst.name}`,
  ];
}

/** A table of times, worst first by the first target, and then a line for each target. */
export function timeTable(
  cases: readonly Case[],
  results: Results,
  quantity: 'time' | 'firstCall',
  targets: readonly [Target, ...Target[]],
): string {
  const [heading, unit] = quantity === 'time' ? ['microseconds', 1] : ['first call, milliseconds', 1000];
  const timeOf = (who: Contender, name: string): number => medianOf(results, who, name, quantity) / unit;
  const [main] = targets;
  const contenders = Object.keys(results) as Contender[];
  const rows = worstFirst(cases, results, quantity, main).map(({ name, ratio }) => [
    name,
    ...contenders.map((who) => formatTime(timeOf(who, name) || undefined)),
    ratio > 0 ? verdict(ratio, main.worst) : '',
  ]);
  const header = [heading, ...contenders, `our time against ${main.against} (limit)`];
  const summaries = targets.flatMap((target) => summaryOf(cases, results, quantity, target));
  return [markdown(header, rows), '', ...summaries].join('\n').trimEnd();
}

/** The times of single calls as a Markdown table, held to these multiples of the faster of CuPy and PyTorch. */
export function callTable(
  limits: Pick<Target, 'mean' | 'worst'>,
): (cases: readonly Case[], results: Results) => string {
  const target: Target = { against: 'the faster peer', peers: ['CuPy', 'PyTorch'], ...limits };
  return (cases, results) => timeTable(cases, results, 'time', [target]);
}

/** A line for each case in which we have no finite results, or a peer has others than ours. */
export function wrongResults(cases: readonly Case[], results: Results): string[] {
  return cases.flatMap(({ name, tolerance }) => {
    const ours = samplesOf(results, 'cu', name, 'checksums');
    if (!ours) return [`${name}: cu failed.`];
    if (!ours.every(Number.isFinite)) return [`${name}: cu's results are not finite.`];
    return (Object.keys(results) as Contender[]).flatMap((peer) => {
      const theirs = samplesOf(results, peer, name, 'checksums');
      if (!theirs || peer === 'cu') return [];
      const differ = `${name}: the results of cu and ${peer} differ.`;
      if (!(distance(ours, theirs) <= tolerance)) return [`${differ} Their checksums are ${ours} and ${theirs}.`];
      const elementsOf = (who: Contender): number[] => samplesOf(results, who, name, 'elements') ?? [];
      const i = firstDifference(elementsOf('cu'), elementsOf(peer), tolerance);
      return i < 0 ? [] : [`${differ} Sampled element ${i} is ${elementsOf('cu')[i]} and ${elementsOf(peer)[i]}.`];
    });
  });
}
