import { freshBackend, runProgram } from '@cu/testing';
import { afterEach, beforeEach, expect } from 'vitest';
import { Rig, setStack } from '../rig.mjs';

/** The backend under test. Findings are off, since the driver has none. */
export const cu = freshBackend({ checks: false });

/** A context for all the tests of a file, as a real one takes long to make. Each test starts with it current. */
export const a = new Rig(cu);

beforeEach(() => setStack(cu, a.context));
afterEach(() => setStack(cu));

/** What a program in ./programs prints as JSON. It gets a process of its own, and a driver that has not been started. */
export async function answersOf(program: string, ...args: string[]): Promise<object | string> {
  const file = new URL(`./programs/${program}.mjs`, import.meta.url);
  const { exitCode, signal, stdout, stderr } = await runProgram(file, { args, env: { CU_SIM_CHECKS: 'false' } });
  expect({ exitCode, signal }, stderr).toEqual({ exitCode: 0, signal: null });
  return JSON.parse(stdout);
}
