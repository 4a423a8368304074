import { numberOf } from '../address-space.ts';
import type { Thread } from '../runtime/thread.ts';

const bytes = new Uint8Array(new ArrayBuffer(16));

/** What a store is about to write, or a load has just read, as elements of each number of bits. */
export const carried = { 8: bytes, 16: new Uint16Array(bytes.buffer), 32: new Int32Array(bytes.buffer) } as const;

const clamp = (value: number, max: number): number => Math.max(0, Math.min(value, max));

/** One `suld.b` or `sust.b`. Its x counts bytes, and it knows nothing of the texels' format. */
export class SurfaceAccess {
  constructor(
    readonly kind: 'read' | 'write',
    readonly boundary: 'trap' | 'clamp' | 'zero',
    readonly byteCount: number,
    readonly line: number,
  ) {}

  run(thread: Thread, lo: number, hi: number, x: number, y: number, z: number, layer: number): void {
    const { byteCount, kind, line } = this;
    if (kind === 'read') bytes.fill(0);
    const handle = numberOf(lo, hi);
    const texels = thread.block.grid.launch.services.findTexels('surface', handle, () => thread.siteAt(line))?.texels;
    if (!texels) return;

    const { size, pitch, view } = texels;
    // Only the low 16 bits of a layer count.
    const slice = z + (layer & 0xffff);
    if (x % byteCount !== 0) {
      const deed = `used ${byteCount} bytes of a surface at x = ${x}, which is not a multiple of that.`;
      thread.fail('CUDA_ERROR_MISALIGNED_ADDRESS', line, deed, "A surface's x counts bytes, not texels.");
    }
    const lastX = pitch - (pitch % byteCount) - byteCount;
    const [column, row, depth] = [clamp(x, lastX), clamp(y, size[1] - 1), clamp(slice, size[2] - 1)];
    if (lastX < 0 || column !== x || row !== y || depth !== slice) {
      if (this.boundary === 'trap') {
        const deed = `used (${x}, ${y}, ${slice}) of a surface of ${pitch} bytes x ${size[1]} x ${size[2]}.`;
        thread.fail('CUDA_ERROR_ILLEGAL_ADDRESS', line, deed, 'Check the coordinates, or pass a cudaBoundaryMode.');
      }
      if (this.boundary === 'zero' || lastX < 0) return;
    }

    const offset = (depth * size[1] + row) * pitch + column;
    for (let i = 0; i < byteCount; i++) {
      if (kind === 'read') bytes[i] = view.getUint8(offset + i);
      else view.setUint8(offset + i, bytes[i] as number);
    }
  }
}
