import type { InstructionRow } from '../../codegen/row.ts';
import { BIT_ROWS } from './bits.ts';
import { COMPARISON_ROWS } from './comparison.ts';
import { CONVERSION_ROWS } from './conversion.ts';
import { FLOAT_ROWS } from './float.ts';
import { INTEGER_ROWS } from './integer.ts';
import { MOVE_ROWS } from './move.ts';
import { VIDEO_ROWS } from './video.ts';

/** The instructions that work out their first operand from the others, and do nothing else. */
export const ARITHMETIC_ROWS: InstructionRow[] = [
  BIT_ROWS,
  COMPARISON_ROWS,
  CONVERSION_ROWS,
  FLOAT_ROWS,
  INTEGER_ROWS,
  MOVE_ROWS,
  VIDEO_ROWS,
].flat();
