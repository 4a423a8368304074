import { fileURLToPath } from 'node:url';

/** A mistyped limit stops the service, rather than leave it with none. */
function whole(name: string, text: string, least: number, most: number): number {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new Error(`${name} takes whole numbers from ${least} to ${most}, not "${text}".`);
}

function limit(name: string, fallback: number, least = 1, most = 2 ** 28): number {
  return whole(name, process.env[name] ?? String(fallback), least, most);
}

/** All settings. They come from the environment, which the processes and their threads inherit. */
export const settings = {
  host: process.env.BLUR_HOST || '127.0.0.1',
  port: limit('BLUR_PORT', 8080, 0, 65_535),
  devices: process.env.BLUR_DEVICES?.split(',').map((ordinal) => whole('BLUR_DEVICES', ordinal, 0, 255)),
  kernels: process.env.BLUR_KERNELS || fileURLToPath(new URL('../kernels/blur.ptx', import.meta.url)),
  lanes: limit('BLUR_LANES', 4, 1, 64),
  maxRequests: limit('BLUR_MAX_REQUESTS', 64),
  maxBodyBytes: limit('BLUR_MAX_BODY_BYTES', 16 << 20),
  maxSide: limit('BLUR_MAX_SIDE', 4096, 1, 32_768),
  maxPixels: limit('BLUR_MAX_PIXELS', 3840 * 2160),
  requestTimeoutMs: limit('BLUR_REQUEST_TIMEOUT_MS', 30_000),
  kernelTimeoutMs: limit('BLUR_KERNEL_TIMEOUT_MS', 5000),
} as const;
