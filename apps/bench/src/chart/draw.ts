import type { Comparison, Group } from './comparisons.ts';

const width = 900;
const margin = 16;
const lineHeight = 17;
/** Where the names end, and the span of the bars, which leaves room for a label on the right. */
const [namesEnd, plotStart, plotEnd] = [390, 406, 700];

// It has a ground of its own, since a page's theme need not be the system's.
const style = `
text { font: 12px system-ui, sans-serif; fill: #1f2328 }
.heading { font-weight: 600 } .name { text-anchor: end } .tick { text-anchor: middle }
rect { fill: #fff } line { stroke: #d1d9e0 } .level { stroke: #59636e } .faster { fill: #0969da } .slower { fill: #bc4c00 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  rect { fill: #0d1117 } line { stroke: #30363d } .level { stroke: #9198a1 } .faster { fill: #4493f8 } .slower { fill: #f0883e }
}`;

const title = 'Speed of cu, as a multiple of that of the fastest peer in each row. Further right is faster.';

function text(x: number, y: number, words: string, kind?: string): string {
  const escaped = words.replaceAll('&', '&amp;').replaceAll('<', '&lt;');
  return `<text x="${x}" y="${y}"${kind ? ` class="${kind}"` : ''}>${escaped}</text>`;
}

/** Draws a bar for each comparison, from 1 on a logarithmic scale, so that half and twice the speed are equally long. */
export function draw(groups: readonly Group[]): string {
  const powers = groups.flatMap(({ comparisons }) => comparisons.map(({ speed }) => Math.log2(speed)));
  const [least, most] = [Math.floor(Math.min(-1, ...powers)), Math.ceil(Math.max(1, ...powers))];
  const xOf = (speed: number): number =>
    Math.round(plotStart + ((Math.log2(speed) - least) / (most - least)) * (plotEnd - plotStart));

  const bar = ({ work, peer, speed }: Comparison, y: number): string => {
    const [left, right] = [xOf(Math.min(speed, 1)), xOf(Math.max(speed, 1))];
    const kind = speed < 1 ? 'slower' : 'faster';
    return [
      text(namesEnd, y, work, 'name'),
      `<rect x="${left}" y="${y - 10}" width="${right - left}" height="11" class="${kind}"/>`,
      text(plotEnd + margin, y, `${speed.toFixed(speed < 10 ? 2 : 1)} × ${peer}`),
    ].join('');
  };

  const axisY = margin + 2 * lineHeight;
  let y = axisY;
  const lines = groups.flatMap(({ heading, comparisons }) => {
    y += lineHeight + 7;
    const headingY = y;
    y += comparisons.length * lineHeight;
    return [
      text(namesEnd, headingY, heading, 'heading name'),
      ...comparisons.map((comparison, index) => bar(comparison, headingY + (index + 1) * lineHeight)),
    ];
  });
  const ticks = Array.from({ length: most - least + 1 }, (_, index) => 2 ** (least + index)).map((speed) => {
    const x = xOf(speed);
    const rule = `<line x1="${x}" x2="${x}" y1="${axisY + 6}" y2="${y + 6}"${speed === 1 ? ' class="level"' : ''}/>`;
    return rule + text(x, axisY, speed < 1 ? `1/${1 / speed}×` : `${speed}×`, 'tick');
  });

  return [
    '<!-- Generated from benchmarks.md by `npm run bench:chart`. Do not edit. -->',
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${y + margin}" viewBox="0 0 ${width} ${y + margin}">`,
    `<title>${title}</title>`,
    `<style>${style}\n</style>`,
    '<rect width="100%" height="100%" rx="6"/>',
    text(margin, margin + 10, title, 'heading'),
    ...ticks,
    ...lines,
    '</svg>\n',
  ].join('\n');
}
