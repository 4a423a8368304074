/** The PTX of CUDA 12.0, which every supported driver takes. */
export const baselinePtx = '8.0';

/** The later of two versions of PTX. */
export function laterPtx(a: string, b: string): string {
  return a.localeCompare(b, 'en', { numeric: true }) >= 0 ? a : b;
}
