import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { libcuda } from '@cu/driver';

/** The path of a program in the CUDA Toolkit or, if it is not there, its name for a search of the PATH. */
export function toolkitProgram(name: string): string {
  const path = join(process.env.CUDA_HOME ?? '/usr/local/cuda', 'bin', name);
  return existsSync(path) ? path : name;
}

/** Names the first GPU and its driver, or ends the process if there is none. `what` is the subject of that message. */
export function requireGpu(what: string): string {
  try {
    const cu = libcuda();
    cu.cuInit(0);
    const version = cu.cuDriverGetVersion();
    const release = `${Math.floor(version / 1000)}.${(version % 1000) / 10}`;
    return `${cu.cuDeviceGetName(cu.cuDeviceGet(0))}, driver for CUDA ${release}`;
  } catch (error) {
    console.error(`${what} need a GPU.\n${(error as Error).message}`);
    process.exit(1);
  }
}
