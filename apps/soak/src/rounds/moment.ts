// When a Worker is terminated.

import type { Dice } from '../common/dice.ts';
import type { Seat } from '../common/seat.ts';

/** The steps in which a thread binds native code, which chance alone would seldom hit, and about how long each takes. */
const bindingSteps = [
  { activity: 'starting', ms: 100 },
  { activity: 'first use of CUDA', ms: 20 },
  { activity: 'load library', ms: 5 },
  { activity: 'large round trip', ms: 60 },
];

/** Chooses a moment in the life of the Worker at `seat`, and returns a function that says whether it has come. */
export function chooseMoment(dice: Dice, seat: Seat, moveCount: number): () => boolean {
  if (dice.oneIn(2)) {
    // It goes by the Worker's progress, so that a busy machine does not terminate them all at their start.
    const fatalBeats = seat.beats + dice.below(moveCount);
    return () => seat.beats > fatalBeats;
  }
  const { activity, ms } = dice.pick(bindingSteps);
  const delayMs = dice.below(ms);
  let dueAt: number | undefined;
  return () => {
    if (seat.activity.endsWith(activity)) dueAt ??= performance.now() + delayMs;
    return dueAt !== undefined && performance.now() >= dueAt;
  };
}
