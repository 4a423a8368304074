let exiting = false;

/** From now on warnings go out at once, because `emitWarning` waits for a tick that will not come. */
export function warnDirectly(): void {
  exiting = true;
}

/** Emits a Node warning. The lines say what happened, and then the remedy. */
export function warn(code: `CU_${string}`, ...lines: string[]): void {
  const warning = Object.assign(new Error(lines.join('\n  ')), { name: 'CudaWarning', code });
  if (exiting) process.emit('warning', warning);
  else process.emitWarning(warning);
}
