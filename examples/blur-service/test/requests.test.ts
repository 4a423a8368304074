import { once } from 'node:events';
import { crc32, deflateSync } from 'node:zlib';
import { onGpu } from '@cu/testing';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { expectBlurOf, expectError, noise, open, pngOf, start, until } from './client.ts';

const maxRequests = 6;
let service: Awaited<ReturnType<typeof start>>;
beforeAll(async () => {
  service = await start({ BLUR_MAX_REQUESTS: maxRequests, BLUR_MAX_BODY_BYTES: 500_000 });
}, 60_000);
afterAll(() => service?.[Symbol.asyncDispose]());

function chunk(type, data = Buffer.alloc(0)) {
  const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
  bytes.writeUInt32BE(data.length);
  bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
  return bytes;
}

function header(width, height, { depth = 8, colourType = 0, interlace = 0 } = {}) {
  const data = Buffer.from([0, 0, 0, 0, 0, 0, 0, 0, depth, colourType, 0, 0, interlace]);
  data.writeUInt32BE(width);
  data.writeUInt32BE(height, 4);
  return chunk('IHDR', data);
}

const good = pngOf(noise(8, 8));
const file = (...chunks) => Buffer.concat([good.subarray(0, 8), ...chunks, chunk('IEND')]);
const rows = (bytes) => chunk('IDAT', deflateSync(Buffer.from(bytes)));
const zeros = (count) => rows(Buffer.alloc(count));

test('images of many sizes, sent at once, are blurred as on the host', async () => {
  const cases = [
    [...(onGpu ? [333, 290] : [37, 19]), 1.5],
    [1, 1, 2],
    [512, 1, 0.1],
    [1, 40, 3],
    [2, 2, 50],
    [33, 9, 1],
  ];
  await Promise.all(
    cases.map(async ([width, height, sigma]) => {
      const image = noise(width, height, width + height);
      await expectBlurOf(await service.blur(pngOf(image), sigma), image, sigma);
    }),
  );
});

const checks = { width: 2, height: 2, data: [0, 255, 255, 0].flatMap((grey) => [grey, grey, grey, 255]) };
const palette = chunk('PLTE', Buffer.of(0, 0, 0, 255, 255, 255));

test.for([
  ['16-bit', file(header(2, 2, { depth: 16 }), rows([0, 0, 0, 255, 255, 0, 255, 255, 0, 0]))],
  ['1-bit with a palette', file(header(2, 2, { depth: 1, colourType: 3 }), palette, rows([0, 0x40, 0, 0x80]))],
  ['interlaced', file(header(2, 2, { interlace: 1 }), rows([0, 0, 0, 255, 0, 255, 0]))],
])('a PNG that is %s is read', async ([, png]) => expectBlurOf(await service.blur(png), checks));

test('what is transparent stays so', async () => {
  const clear = noise(3, 3);
  for (let i = 3; i < clear.data.length; i += 4) clear.data[i] = 0;
  await expectBlurOf(await service.blur(pngOf(clear)), clear);
});

test.for([
  ['nothing', Buffer.alloc(0), 415, 'not a PNG'],
  ['a GIF', Buffer.from('GIF89a'.repeat(9)), 415, 'not a PNG'],
  ['half a file', good.subarray(0, 100), 400, 'cut short'],
  ['a wrong checksum', good.with(30, good[30] ^ 1), 400, 'damaged'],
  ['no pixels', file(header(0, 4), zeros(4)), 400, 'describes no image'],
  ['too wide an image', file(header(513, 1), zeros(514)), 413, '513 by 1 pixels'],
  ['too many pixels', file(header(400, 400), zeros(1)), 413, '100000 in all'],
  ['a larger second header', file(header(1, 1), header(30_000, 30_000), zeros(2)), 400, 'second header'],
  ['an endless palette', file(header(1, 1), chunk('PLTE', Buffer.alloc(3000)), zeros(2)), 400, '256 colours'],
  ['a flood of chunks', file(header(1, 1), Buffer.alloc(12 * 40_000, chunk('IDAT')), zeros(2)), 400, '32768 chunks'],
  ['too little data', file(header(8, 8), zeros(71)), 400, 'not that of 8 by 8'],
  ['too little interlaced data', file(header(8, 8, { interlace: 1 }), zeros(72)), 400, 'damaged'],
  ['a decompression bomb', file(header(8, 8, { interlace: 1 }), zeros(8 << 20)), 400, 'not that of 8 by 8'],
  ['too large a body', Buffer.alloc(500_001), 413, '500000 bytes'],
])('%s is refused', ([, body, status, message]) => expectError(service.blur(body), status, message));

test('a wrong sigma or path is refused', async () => {
  for (const sigma of ['', 'soft', 0, 51]) await expectError(service.blur(good, sigma), 400, 'sigma must be');
  await expectError(fetch(`${service.url}/blur`), 404, 'POST /blur');
});

test('a body of no stated length is refused once it passes the limit', async () => {
  const { sending, answer } = open(service);
  sending.write(Buffer.alloc(500_001));
  await expectError(answer(), 413, '500000 bytes');
  sending.destroy();
});

test('a client that asks before it sends is told to go on, or not', async () => {
  const refused = open(service, { expect: '100-continue', 'content-length': 1e12 });
  await expectError(refused.answer(), 413, '500000 bytes');
  const { sending, answer } = open(service, { expect: '100-continue', 'content-length': good.length });
  await once(sending, 'continue');
  sending.end(good);
  await expectBlurOf(await answer(), noise(8, 8));
});

test('a full service answers 503, and clients that go away give up their places', async () => {
  const idlers = Array.from({ length: maxRequests }, () => open(service));
  await until(service, { requests: maxRequests });
  const refusal = await service.blur(good);
  expect(refusal.headers.get('retry-after')).toBe('1');
  await expectError(refusal, 503, 'limit of 6 requests');

  // Half leave while they send, and half while they are queued or on a lane.
  for (const [i, { sending }] of idlers.entries()) {
    if (i % 2) sending.destroy();
    else sending.end(good, () => sending.destroy());
  }
  await until(service, { requests: 0 });
  await expectBlurOf(await service.blur(pngOf(noise(5, 4))), noise(5, 4));
});

test('a shutdown finishes the requests in flight, takes no more, and leaves no process', async () => {
  const [{ pid, failures }] = (await service.health()).gpus;
  const { sending, answer } = open(service);
  await until(service, { requests: 1 });
  const closed = once(service.process, 'close');
  // As Ctrl-C does.
  for (const each of [pid, service.process.pid]) process.kill(each, 'SIGINT');
  await expect.poll(() => fetch(service.url).then(({ status }) => status, String), { timeout: 20_000 }).not.toBe(404);

  sending.end(good);
  await expectBlurOf(await answer(), noise(8, 8));
  expect([await closed, failures, service.log()]).toEqual([[0, null], 0, '']);
  expect(() => process.kill(pid, 0)).toThrow('ESRCH');
});
