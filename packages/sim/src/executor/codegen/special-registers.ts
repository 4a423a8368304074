import { split } from '../numbers/integers.ts';
import { high } from '../numbers/scratch.ts';
import { readTimer } from '../runtime/clock.ts';
import type { Value } from './types.ts';
import type { Writer } from './writer.ts';

/** `axis` is 0, 1 or 2 for `.x`, `.y` or `.z`. */
type Reader = (code: Writer, axis: number) => string | Value;

function timer(code: Writer): Value {
  const lo = code.temporary(`${code.bind(split)}(${code.bind(readTimer)}(t,${code.count}))`);
  return { lo, hi: code.temporary(`${code.bind(high)}[0]`) };
}

const SERVICES = 't.block.grid.launch.services';
const blockIndex: Reader = (code, axis) => code.uniform(`t.block.${'xyz'[axis]}|0`);
const gridLength: Reader = (code, axis) => code.uniform(`t.block.grid.launch.grid[${axis}]|0`);
const clusterLength: Reader = (_, axis) => `t.block.grid.clusterShape[${axis}]`;
const zero: Reader = () => '0';

const READERS = new Map<string, Reader>(
  Object.entries<Reader>({
    '%tid': (_, axis) => `t.${'xyz'[axis]}`,
    '%ntid': (code, axis) => code.uniform(`t.blockShape[${axis}]|0`),
    '%ctaid': blockIndex,
    '%nctaid': gridLength,
    '%gridid': () => `${SERVICES}.gridId`,
    '%laneid': () => 't.lane',
    '%warpid': () => 't.warp.index',
    '%nwarpid': () => `${SERVICES}.warpsPerMultiprocessor`,
    '%smid': () => '(t.block.slot%t.block.grid.launch.multiprocessors)',
    '%nsmid': () => 't.block.grid.launch.multiprocessors',
    '%lanemask_eq': () => '(1<<t.lane)',
    '%lanemask_ge': () => '(-1<<t.lane)',
    '%lanemask_gt': () => '(-2<<t.lane)',
    '%lanemask_le': () => '(~(-2<<t.lane))',
    '%lanemask_lt': () => '(~(-1<<t.lane))',
    '%dynamic_smem_size': () => 't.block.grid.launch.dynamicSharedBytes',
    '%total_smem_size': () => 't.block.sharedBytes',
    '%clock': timer,
    '%clock_hi': (code) => timer(code).hi,
    '%clock64': timer,
    '%globaltimer': timer,
    '%globaltimer_lo': timer,
    '%globaltimer_hi': (code) => timer(code).hi,
    '%clusterid': (code, axis) => `(${blockIndex(code, axis)}/${clusterLength(code, axis)}|0)`,
    '%nclusterid': (code, axis) => `(${gridLength(code, axis)}/${clusterLength(code, axis)}|0)`,
    '%cluster_ctaid': (code, axis) => `(${blockIndex(code, axis)}%${clusterLength(code, axis)})`,
    '%cluster_ctarank': () => 't.block.rank',
    '%cluster_nctaid': clusterLength,
    '%cluster_nctarank': () => 't.block.grid.clusterBlocks',
    '%is_explicit_cluster': () => '(t.block.grid.launch.cluster?1:0)',
    // The driver keeps the start of shared memory, and lends a part of it to cooperative groups.
    '%reserved_smem_offset_begin': zero,
    '%reserved_smem_offset_end': () => '288',
    '%reserved_smem_offset_cap': () => '1024',
    '%reserved_smem_offset_0': zero,
    '%reserved_smem_offset_1': zero,
    ...Object.fromEntries(Array.from({ length: 32 }, (_, index) => [`%envreg${index}`, zero])),
    // Where a cooperative launch puts the address of the grid's barrier, high half first.
    '%envreg1': () => '(((t.block.grid.launch.gridWorkspace??0)/4294967296)|0)',
    '%envreg2': () => '(t.block.grid.launch.gridWorkspace|0)',
  }),
);

const NOT_SIMULATED = /^%(pm\d(_64)?|\w+_smem_\w+|current_graph_exec)$/;

/** Whether PTX has a special register of this name, simulated or not. */
export function isSpecialRegister(name: string): boolean {
  return READERS.has(name) || NOT_SIMULATED.test(name);
}

/** The value of a special register, if it is simulated. */
export function readSpecialRegister(code: Writer, name: string, axis: number): Value | undefined {
  const value = axis < 3 ? READERS.get(name)?.(code, axis) : '0';
  return typeof value === 'string' ? { lo: value, hi: '0' } : value;
}
