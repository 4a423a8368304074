import { argumentCheck } from '../arguments.ts';
import { JitOption } from '../constants.ts';
import { cudaError } from '../error.ts';
import type { DescribeFailure } from '../failure.ts';
import { cuModuleLoadDataEx, type DriverFunction, type FunctionName, functions } from '../functions.ts';
import type { OpenLibrary } from '../library-loader.ts';
import { hostAddress } from '../native.ts';
import { nameOfResult, results } from '../results.ts';
import { bindLaunch, launchTypes } from './launch.ts';
import { planCall } from './marshal.ts';

/** A method of the backend, with its types forgotten. */
export type Method = (...args: unknown[]) => unknown;

/** Makes one method of the backend. If the driver lacks the function, the method says so when it is called. */
export function bind(driver: OpenLibrary, name: FunctionName, describe: DescribeFailure): Method {
  const row: DriverFunction = functions[name];
  const { types, encode, decode } = planCall(row.params);
  const native = lookUp(driver, row, name === 'cuLaunchKernel' ? launchTypes : types);
  const fail = (result: number, args: unknown[]): never => {
    const code = nameOfResult(result);
    if (name === 'cuModuleLoadData' && code.includes('PTX')) {
      throw describe(name, args, code, compilerLog(driver, args[0] as Uint8Array));
    }
    throw describe(name, args, code, results[code] === result ? undefined : `The driver's result was ${result}.`);
  };
  if (name === 'cuLaunchKernel') return bindLaunch(native, fail) as Method;

  const check = argumentCheck(name);
  const { isQuery } = row;
  return (...args) => {
    check(args);
    const result = native(...encode(args));
    if (result === 0) return isQuery ?? decode();
    if (isQuery && result === results.CUDA_ERROR_NOT_READY) return false;
    return fail(result, args);
  };
}

function lookUp({ library, path }: OpenLibrary, row: DriverFunction, types: string[]): (...args: unknown[]) => number {
  try {
    return library.func(row.symbol, 'int', types);
  } catch {
    return () => {
      throw cudaError(
        'CU_DRIVER_TOO_OLD',
        `The NVIDIA driver at ${path} has no ${row.symbol}.`,
        `Update it to one that supports CUDA ${row.since ?? '12.0'} or later; nvidia-smi shows the version.`,
      );
    };
  }
}

/** What the driver's compiler says about an image that has just been refused. */
function compilerLog(driver: OpenLibrary, image: Uint8Array): string {
  const log = Buffer.alloc(8192);
  const options = Int32Array.of(JitOption.ERROR_LOG_BUFFER, JitOption.ERROR_LOG_BUFFER_SIZE_BYTES);
  const values = BigUint64Array.of(BigInt(hostAddress(log)), BigInt(log.length - 1));
  const { types, encode } = planCall(cuModuleLoadDataEx.params);
  lookUp(driver, cuModuleLoadDataEx, types)(...encode([image, options.length, options, values]));
  return log.toString('utf8', 0, log.indexOf(0)).trim();
}
