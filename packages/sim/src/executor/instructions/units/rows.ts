import type { InstructionRow } from '../../codegen/row.ts';
import { ASYNCHRONOUS_ROWS } from './asynchronous.ts';
import { HINT_ROWS } from './hints.ts';
import { MATRIX_ROWS } from './matrix.ts';
import { TEXTURE_ROWS } from './texture.ts';

/** The instructions of a multiprocessor's special units. */
export const UNIT_ROWS: InstructionRow[] = [ASYNCHRONOUS_ROWS, HINT_ROWS, MATRIX_ROWS, TEXTURE_ROWS].flat();
