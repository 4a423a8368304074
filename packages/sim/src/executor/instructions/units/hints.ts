import { type InstructionRow, row } from '../../codegen/row.ts';
import { U64 } from '../../codegen/types.ts';
import { ZERO } from '../arithmetic/words.ts';

/** Advice to the cache and to the scheduler, which libraries give freely and which changes no result. */
export const HINT_ROWS: InstructionRow[] = [
  row('createpolicy', 'b64', [1, 4], (op) => {
    op.ignore(/./);
    op.write(0, U64, ZERO);
  }),
  row('applypriority', '', 2, (op) => op.ignore(/./)),
  // A launch never starts before those that it depends on have ended, so there is nothing to wait for.
  row('griddepcontrol', '', 0, (op) => op.ignore(/^(wait|launch_dependents)$/)),
];
