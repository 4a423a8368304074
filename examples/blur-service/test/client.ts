import { once } from 'node:events';
import { request } from 'node:http';
import { onGpu } from '@cu/testing';
import { PNG } from 'pngjs';
import { expect, vi } from 'vitest';
import { startService } from '../src/load/service.ts';

/** Starts the service, on one device unless the settings say otherwise. */
export function start(settings) {
  const register = new URL('../node_modules/@cu/sim/dist/register.js', import.meta.url);
  const env = {
    BLUR_DEVICES: '0',
    BLUR_LANES: '2',
    BLUR_MAX_SIDE: '512',
    BLUR_MAX_PIXELS: '100000',
    BLUR_KERNEL_TIMEOUT_MS: '30000',
    ...settings,
  };
  return startService(new URL('../dist/main.js', import.meta.url), onGpu ? [] : ['--import', register.href], env);
}

/** An image of noise, alpha included, whose first red is the seed. */
export function noise(width, height, seed = 1) {
  const image = new PNG({ width, height });
  for (let i = 0, state = seed; i < image.data.length; i++, state = (state * 48271) % 2147483647) image.data[i] = state;
  return image;
}

export const pngOf = (image, options?) => PNG.sync.write(image, options);

/** Checks an answer against the two-dimensional sum that defines the blur, in doubles. */
export async function expectBlurOf(response, { width, height, data }, sigma = 1) {
  expect([response.status, response.headers.get('content-type')]).toEqual([200, 'image/png']);
  const actual = PNG.sync.read(Buffer.from(await response.arrayBuffer()));
  expect([actual.width, actual.height]).toEqual([width, height]);
  const radius = Math.ceil(3 * sigma);
  const clamp = (at, size) => Math.max(0, Math.min(at, size - 1));
  let worst = 0;
  for (let pixel = 0; pixel < width * height; pixel++) {
    const sums = [0, 0, 0];
    let [alpha, total] = [0, 0];
    for (let dy = -radius; dy <= radius; dy++) {
      for (let dx = -radius; dx <= radius; dx++) {
        const at = 4 * (clamp(Math.floor(pixel / width) + dy, height) * width + clamp((pixel % width) + dx, width));
        const weight = Math.exp(-(dx * dx + dy * dy) / (2 * sigma * sigma));
        for (let c = 0; c < 3; c++) sums[c] += weight * data[at + 3] * data[at + c];
        alpha += weight * data[at + 3];
        total += weight;
      }
    }
    for (const [c, expected] of [...sums.map((sum) => (alpha ? sum / alpha : 0)), alpha / total].entries()) {
      worst = Math.max(worst, Math.abs(actual.data[4 * pixel + c] - expected));
    }
  }
  expect(worst).toBeLessThan(0.51);
}

export async function expectError(answer, status, message) {
  const response = await answer;
  expect({ status: response.status, ...(await response.json()) }).toEqual({
    status,
    error: expect.stringMatching(message),
  });
}

/** A request whose headers have been sent, and whose body is the caller's to send. */
export function open(service, headers = {}) {
  const sending = request(`${service.url}/blur?sigma=1`, { method: 'POST', headers });
  sending.on('error', () => {}).flushHeaders();
  const answer = async () => {
    const [response] = await answered;
    return new Response(Buffer.concat(await response.toArray()), {
      status: response.statusCode,
      headers: response.headers,
    });
  };
  const answered = once(sending, 'response');
  answered.catch(() => {});
  return { sending, answer };
}

/** Waits until `/health` has these fields. */
export function until(service, fields) {
  return vi.waitFor(async () => expect(await service.health()).toMatchObject(fields), {
    timeout: 40_000,
    interval: 25,
  });
}
