// Which of the recorded operations after a product are run with it.

import type { Node, Read, Value } from './value.ts';
import type { Work } from './work.ts';

/**
 * The value to store for a product of `work`: its own result, or one that maps make of that. Every use of the product goes through
 * that value, so nothing can ask for the product again. Earlier products must have been computed.
 */
export function endOfEpilogue(product: Node, work: Work): Value {
  const { nodes } = work;
  const start = product.results[0] as Value;
  /** The values so far that have uses other than by the maps so far, with how many. */
  const open = new Map([[start, start.useCount]]);
  /** The later products, and what is computed from them. */
  const waiting = new Set<Node | undefined>();
  const isWaiting = ({ value }: Read): boolean => waiting.has(value.node);
  const isOpen = ({ value }: Read): boolean => open.has(value);
  let end = start;
  for (let index = nodes.indexOf(product) + 1; index < nodes.length; index++) {
    const node = nodes[index] as Node;
    if (node.op.kind === 'product' || (waiting.size > 0 && node.reads.some(isWaiting))) waiting.add(node);
    if (!node.reads.some(isOpen)) continue;
    const reads = node.reads.filter(isOpen);
    if (waiting.has(node) || !keepsPositions(node, reads)) break;
    for (const { value } of reads) {
      const count = (open.get(value) as number) - 1;
      if (count > 0) open.set(value, count);
      else open.delete(value);
    }
    const result = node.results[0] as Value;
    if (open.size === 0 && isWorthEnding(result, product, work)) end = result;
    open.set(result, result.useCount);
  }
  return end;
}

/** Whether it is a map with one result, which takes each element of `reads` at its own position. */
function keepsPositions({ op, results }: Node, reads: readonly Read[]): boolean {
  const { size } = (results[0] as Value).form;
  const isWhole = ({ value, form }: Read): boolean =>
    form.isContiguous && form.size === size && value.form.size === size;
  return !op.kind && results.length === 1 && reads.every(isWhole);
}

/** Work that the next kernel could do in line is better left to that, where it overlaps with loads. */
function isWorthEnding(value: Value, product: Node, work: Work): boolean {
  // Writes are made together at the end, and by then any other product must have been computed.
  if (value.write) return product === work.lastProduct && work.writes.includes(value.write);
  const { readers, form } = value;
  if (work.results.includes(value) || readers.some(({ op }) => op.kind === 'product')) return true;
  return readers.length > 1 && form.byteLength <= (product.results[0] as Value).form.byteLength;
}
