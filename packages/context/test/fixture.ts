import { Device } from '@cu/context';
import { freshBackend } from '@cu/testing';
import { test as base } from 'vitest';

/** Gives each test a fresh machine, and a context of its own that is not current. */
export const test = base.extend({
  cu: [
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
    async ({}, use) => use(freshBackend({ devices: 2 })),
    { auto: true },
  ],
  context: async ({ cu: _ }, use) => {
    const context = Device.get(0).createContext();
    await use(context);
    context.destroy();
  },
});
