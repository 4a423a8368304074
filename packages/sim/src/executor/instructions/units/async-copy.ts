import { AsyncCopy, copiesOf } from '../../builtins/copies/async-copy.ts';
import { CACHE_HINTS } from '../../codegen/location.ts';
import type { Operation } from '../../codegen/operation.ts';
import { type InstructionRow, row } from '../../codegen/row.ts';
import { knownNumber, PRED } from '../../codegen/types.ts';
import { readAddress } from './address.ts';

function issueCopy(op: Operation): void {
  if (!op.option(['shared', 'shared::cta']) || !op.flag('global')) op.unsupported();
  const hasSourceSize = op.instruction.operands.length > (op.flag('L2::cache_hint') ? 4 : 3);
  op.ignore(CACHE_HINTS);
  const byteCount = knownNumber(op.word(2)) ?? 0;
  if (![4, 8, 16].includes(byteCount)) op.invalid('copies 4, 8 or 16 bytes');
  let sourceBytes = `${byteCount}`;
  // In place of a size there may be a predicate, which says to ignore the source.
  if (hasSourceSize) sourceBytes = op.register(3)?.bits === 1 ? `${op.word(3, PRED)}?0:${byteCount}` : op.word(3);
  const [target, { lo, hi }] = [readAddress(op, 0, 'shared'), readAddress(op, 1, 'global')];
  const copy = op.code.bind(new AsyncCopy(byteCount, op.instruction.line));
  op.code.emit(`${copy}.issue(t,${target.lo},${lo},${hi},${sourceBytes});`);
}

function copy(op: Operation): void {
  if (!op.flag('async')) op.unsupported();
  const copies = op.call(copiesOf, 't');
  if (op.flag('commit_group')) op.code.emit(`${copies}.commit();`);
  else if (op.flag('wait_group')) op.code.emit(`${copies}.wait(${op.word(0)});`);
  else if (op.flag('wait_all')) op.code.emit(`${copies}.commit();${copies}.wait(0);`);
  else issueCopy(op);
}

/** `cp.async` */
export const ASYNC_COPY_ROWS: InstructionRow[] = [row('cp', '', [0, 5], copy)];
