import type { Operation } from '../codegen/operation.ts';
import { type InstructionRow, row } from '../codegen/row.ts';
import { type Type, U32 } from '../codegen/types.ts';
import { addressInPeer, hostOf } from '../runtime/cluster-address.ts';
import { CLUSTER_BARRIER_USES } from '../runtime/cluster-barrier.ts';

function barrier(op: Operation): void {
  op.ignore(/^(aligned|release|acquire)$/);
  const { arrive, relaxed, wait } = CLUSTER_BARRIER_USES;
  op.waitFor(op.choose({ arrive: op.flag('relaxed') ? relaxed : arrive, wait }));
}

function mapAddress(op: Operation, type: Type): void {
  op.flag('shared::cluster');
  const { lo, hi } = op.read(1, type);
  op.write(0, type, { lo: op.call(addressInPeer, 't.block', lo, op.word(2)), hi });
}

/** The barrier of a cluster, and the addresses of its blocks' shared memory. */
export const CLUSTER_ROWS: InstructionRow[] = [
  row('barrier.cluster', '', 0, barrier),
  row('mapa', 'u32 u64', 3, mapAddress),
  row('getctarank', 'u32 u64', 2, (op, type) => {
    op.flag('shared::cluster');
    op.write(0, U32, `${op.call(hostOf, 't.block', op.word(1, type))}.rank`);
  }),
];
