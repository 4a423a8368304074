import { medianOf, summaryOf, verdict } from '../cases/table.ts';
import type { Contender } from '../common/figures.ts';
import { formatTime, markdown } from '../common/table.ts';
import type { Section, TensorCase } from './cases.ts';
import type { Outcome } from './runner.ts';

function sectionTable({ heading, cases, means = {} }: Section, { results, remarks }: Outcome): string {
  const ownRemarks = remarks.filter(({ name }) => cases.some((each) => each.name === name));
  const columns = [...new Set(ownRemarks.map(({ who }) => who))];
  const rowOf = ({ name, limits }: TensorCase): string[] => {
    const remarkOf = (who: Contender) => ownRemarks.find((remark) => remark.name === name && remark.who === who);
    const timeOf = (who: Contender): number => medianOf(results, who, name, 'time');
    const times = columns.map((who) => (remarkOf(who)?.error ? '**failed**' : formatTime(timeOf(who) || undefined)));
    const ratios = columns.slice(1).flatMap((peer) => {
      const ratio = timeOf('cu') / timeOf(peer);
      return ratio > 0 ? verdict(ratio, limits[peer], ` × ${peer}`) : [];
    });
    return [name, ...times, [...ratios, ...columns.flatMap((who) => remarkOf(who)?.note ?? [])].join(', ')];
  };

  const summaries = (Object.entries(means) as [Contender, number][]).flatMap(([peer, mean]) =>
    summaryOf(cases, results, 'time', { against: peer, peers: [peer], mean }),
  );
  const failures = ownRemarks.flatMap(({ name, who, error }) =>
    error ? `- ${who} failed on ${name}: ${error.split('\n')[0]?.slice(0, 160)}` : [],
  );
  const header = [`${heading}, microseconds`, ...columns, 'our time against theirs (limit)'];
  return [markdown(header, cases.map(rowOf)), '', ...summaries, ...failures].join('\n').trimEnd();
}

/** A Markdown table for each section that has cases, with why any of them failed below it. */
export function tensorTables(sections: readonly Section[], outcome: Outcome): string {
  return sections.flatMap((section) => (section.cases.length > 0 ? sectionTable(section, outcome) : [])).join('\n\n');
}
