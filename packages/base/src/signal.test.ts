import { expect, test } from 'vitest';
import { unlessAborted } from './signal.ts';

test('a wait ends with an abort, whether that came before it or during it', async () => {
  const [endless, controller] = [new Promise(() => {}), new AbortController()];
  const during = unlessAborted(endless, controller.signal);
  controller.abort('enough');
  await expect(during).rejects.toBe('enough');
  await expect(unlessAborted(endless, controller.signal)).rejects.toBe('enough');
});
