import { checkDType, checkOptions, invalid } from '@cu/base';
import type { ContextOptions, StreamOptions } from '@cu/context';
import { chosenTimeline } from '@cu/context/internal';
import type { DType } from '../../core/dtype.ts';
import { cannotFuse, fusing } from '../../core/fusing.ts';
import type { Place } from '../../core/place.ts';

/** Where to make an array: in a stream's context and order, in a context, or else in the current one. */
export interface CreateOptions extends ContextOptions, StreamOptions {}

/** Checks the element type and the options of a call that makes an array, and chooses its stream. */
export function placeOfNew(call: string, dtype: DType, options: CreateOptions | undefined, ...keys: string[]): Place {
  if (fusing.recording) throw cannotFuse(call);
  if (typeof dtype === 'object' || typeof dtype === 'number') {
    const remedy = 'A shape is one list, and options come after the type, which may be undefined.';
    throw invalid(call, "an element type, such as 'float32'", dtype, remedy);
  }
  checkDType(call, dtype);
  checkOptions(call, options, [...keys, 'context', 'stream']);
  return chosenTimeline(call, options);
}
