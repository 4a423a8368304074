import { messageOf } from './error.ts';

let exiting = false;

/** From now on warnings go out at once, because `emitWarning` waits for a tick that will not come. */
export function warnDirectly(): void {
  exiting = true;
}

/** Emits a Node warning. The lines say what happened, and then the remedy. */
export function warn(code: `CU_${string}`, ...lines: string[]): void {
  const warning = Object.assign(new Error(messageOf(lines)), { name: 'CudaWarning', code });
  if (exiting) process.emit('warning', warning);
  else process.emitWarning(warning);
}

/** Warns of an error that no caller is left to be given, and makes the thread's exit code say that it failed. */
export function warnAndFail(code: `CU_${string}`, what: string, error: unknown): void {
  warn(code, what, (error as Error).message);
  process.exitCode ||= 1;
}
