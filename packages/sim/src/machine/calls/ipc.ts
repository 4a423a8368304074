import type { Call } from '../call.ts';
import { refuse } from '../refusal.ts';
import type { Handlers } from './handlers.ts';

function unsupported(call: Call): never {
  call.requireHealth();
  refuse(
    'NOT_SUPPORTED',
    'A simulated machine lives in one process, so it has no IPC. Use a GPU, or Workers with share() and adopt().',
  );
}

/** Memory and events of other processes. */
export const ipcCalls = {
  cuIpcGetMemHandle: unsupported,
  cuIpcOpenMemHandle: unsupported,
  cuIpcCloseMemHandle: unsupported,
  cuIpcGetEventHandle: unsupported,
  cuIpcOpenEventHandle: unsupported,
} satisfies Partial<Handlers>;
