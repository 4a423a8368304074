import { refuse } from '../common/refusal.ts';
import type { Call } from '../state/call.ts';
import type { Handlers } from './handlers.ts';

/** The driver looks for an argument that is all zeros before it looks at anything else. */
function unsupported(call: Call, isNull = false): never {
  if (isNull) refuse('INVALID_VALUE', 'The argument is NULL.');
  call.requireHealth();
  refuse(
    'NOT_SUPPORTED',
    'A simulated machine lives in one process, so it has no IPC. Use a GPU, or Workers with share() and adopt().',
  );
}

/** Memory and events of other processes. */
export const ipcCalls = {
  cuIpcGetMemHandle: (call, pointer) => unsupported(call, pointer === 0),
  cuIpcOpenMemHandle: (call, handle) => unsupported(call, /^0+$/.test(handle)),
  cuIpcCloseMemHandle: (call) => unsupported(call),
  cuIpcGetEventHandle: (call, event) => unsupported(call, event === 0),
  cuIpcOpenEventHandle: (call) => unsupported(call),
} satisfies Partial<Handlers>;
