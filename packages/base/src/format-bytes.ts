/** A size as people write it: "8 MiB". */
export function formatBytes(byteCount: number): string {
  const units = ['bytes', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const power = Math.min(Math.floor(Math.log2(Math.max(byteCount, 1)) / 10), units.length - 1);
  return `${Number((byteCount / 1024 ** power).toFixed(1))} ${units[power]}`;
}
