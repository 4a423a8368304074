import { singleton } from '@cu/base';
import type { Share } from './share.ts';

/** What this thread owns. Every copy of the package on the thread works on the same one. */
export const thread = singleton('thread', () => ({
  shares: new Set<Share>(),
  /** Told of what this thread comes to hold, and of what it drops, as the leak check of a test wants to be. */
  watcher: undefined as { held(share: Share): void; reclaimed(share: Share): void } | undefined,
}));
