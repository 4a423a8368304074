// Flat memory on the host: typed arrays, and pinned and managed buffers.

import { cudaError, dtypes, hostDType, isHalf } from '@cu/base';
import { hostArrayOf } from '@cu/context/internal';
import type { DType } from './dtype.ts';

/**
 * Throws if `host` could be meant either as values to convert to `dtype` or as its raw elements: 16-bit integers for a
 * half, and floats of a complex type's own precision for that type.
 */
export function checkUnambiguous(call: string, host: unknown, dtype: DType): void {
  const { kind, part } = dtypes[dtype];
  if (kind !== 'complex' && !isHalf(dtype)) return;
  const own = hostArrayOf(call, host).dtype;
  if (own !== hostDType(part)) return;
  const raw = isHalf(dtype) ? 'bits' : 'pairs of re and im';
  throw cudaError(
    'CU_WRONG_DTYPE',
    `${call} was given ${own} data for ${dtype}, which could be values to convert or ${raw}.`,
    `To convert values, use cu.array(data).astype('${dtype}').`,
    `For ${raw}, as data() gives, use cu.fromBytes(data, '${dtype}').`,
    ...(call === 'cu.array' ? [] : ['Either array can then be given to assign() or put().']),
  );
}
