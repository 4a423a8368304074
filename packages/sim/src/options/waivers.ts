import { invalid, requireOptions } from '@cu/base';

/** The findings in kernels after which a launch goes on. */
const waivableCodes = [
  'CU_SIM_BAD_FORMAT',
  'CU_SIM_COPY_RACE',
  'CU_SIM_DATA_RACE',
  'CU_SIM_DIVERGENT_BARRIER',
  'CU_SIM_DIVERGENT_WARP',
  'CU_SIM_FREE_RACE',
  'CU_SIM_INVALID_FREE',
  'CU_SIM_OUT_OF_BOUNDS',
  'CU_SIM_STREAM_RACE',
  'CU_SIM_UNINITIALIZED',
  'CU_SIM_USE_AFTER_FREE',
  'CU_SIM_WRONG_CONTEXT',
  'CU_SIM_WRONG_TEXTURE',
] as const;

/**
 * A finding that is known, and is not to be thrown. For a race, it may name either side.
 *
 * Faults, kernels that do not end and the findings of collectives cannot be waived. Without line information, `line` is
 * the line of the PTX. A waived access that is out of bounds is still dropped. Two operations on different streams are
 * compared at one place in each allocation, so waiving that race covers their other races in the allocation.
 */
export interface Waiver {
  /** The finding's code. */
  readonly code: (typeof waivableCodes)[number];
  /** The kernel, as the finding names it. Without template arguments, it stands for every instance. */
  readonly kernel: string;
  /** A line that the finding gives, as `12` or `'scan.cu:12'`. Default: every line of the kernel. */
  readonly line?: number | `${string}:${number}`;
}

/** Where a finding is. */
interface Place {
  readonly kernel: string;
  readonly ptxLine: number;
  /** Such as `cub.cuh:80, inlined at scan.cu:12`. */
  readonly source?: string;
}

/** Checks a waiver, and copies it. */
export function waiverOf(given: Waiver, index: number): Waiver {
  const owner = `Waiver ${index}`;
  requireOptions(owner, given, ['code', 'kernel', 'line']);
  const { code, kernel, line } = given;
  if (!waivableCodes.includes(code)) throw invalid(owner, `one of ${waivableCodes.join(', ')} for "code"`, code);
  if (typeof kernel !== 'string' || kernel === '') throw invalid(owner, 'a name for "kernel"', kernel);
  if (line === undefined) return { code, kernel };
  const isLine = typeof line === 'string' ? /.:[1-9]\d*$/.test(line) : Number.isInteger(line) && line > 0;
  if (!isLine) throw invalid(owner, `a number from 1 or a place such as 'scan.cu:12' for "line"`, line);
  return { code, kernel, line };
}

/** Whether a waiver has this code and any of these places. */
export function isWaived(waivers: readonly Waiver[], code: string, places: readonly (Place | undefined)[]): boolean {
  return waivers.some((waiver) => waiver.code === code && places.some((place) => place && names(waiver, place)));
}

function names({ kernel, line }: Waiver, place: Place): boolean {
  if (place.kernel !== kernel && !place.kernel.startsWith(`${kernel}<`)) return false;
  if (line === undefined) return true;
  if (place.source === undefined) return line === place.ptxLine;
  const ending = typeof line === 'number' ? `:${line}` : rooted(line);
  return place.source.split(/, (?:inlined at|called from) /).some((each) => rooted(each).endsWith(ending));
}

/** So that `scan.cu` is the end of `src/scan.cu` and of `src\scan.cu`, but not of `rescan.cu`. */
function rooted(path: string): string {
  return `/${path}`.replace(/[\\/]+/g, '/');
}
