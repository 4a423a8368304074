// Whether a function is being fused. While one is, operations are recorded, and nothing may be launched.

import { singleton } from '@cu/driver/internal';
import type { NDArray } from '../ndarray.ts';
import type { OutOptions } from './operand.ts';
import type { Operation } from './term.ts';

/** What records operations. Its results are stand-ins. */
export interface Recorder {
  apply(operation: Operation, operands: readonly unknown[], options?: OutOptions<unknown>): NDArray | NDArray[];
}

/** The trace in progress on this thread. */
export const fusing = singleton('arrayFusing', (): { trace: Recorder | undefined } => ({ trace: undefined }));
