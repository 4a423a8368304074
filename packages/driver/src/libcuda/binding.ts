import { cudaError, nameOfResult, results } from '@cu/base';
import { acceptorOf, argumentCheck, hasExtent } from '../api/arguments.ts';
import { JitOption } from '../api/constants.ts';
import type { DescribeFailure } from '../api/failure.ts';
import { bindingFunctions, type DriverFunction, type FunctionName, functions, inputsOf } from '../api/functions.ts';
import type { OpenLibrary } from '../loader/library-loader.ts';
import { hostAddress } from '../native/koffi.ts';
import { bindPointerList } from './cooperative.ts';
import { newUpdateInfo, updateRefusal } from './graphs.ts';
import { bindLaunch, bindLaunchEx, type LaunchNatives } from './launch.ts';
import { bindLink, isLinkFunction, LinkFailure } from './link.ts';
import { type CallPlan, planCall } from './marshal.ts';

/** A method of the backend, with its types forgotten. */
export type Method = (...args: unknown[]) => unknown;

const ignore = (): void => {};

/** Makes one method of the backend. If the driver lacks the function, the method says so when it is called. */
export function bind(driver: OpenLibrary, name: FunctionName, describe: DescribeFailure): Method {
  const declaration: DriverFunction = functions[name];
  const check = argumentCheck(name);
  const logOf = name.startsWith('cuModuleLoadData') && bindCompilerLog(driver);
  const onFailure = (result: number, args: unknown[]): boolean => {
    if (declaration.isQuery && result === results.CUDA_ERROR_NOT_READY) return false;
    const code = nameOfResult(result);
    if (logOf && code.includes('PTX')) throw describe(name, args, code, logOf(args[0] as Uint8Array));
    throw describe(name, args, code, results[code] === result ? undefined : `The driver's result was ${result}.`);
  };
  if (name === 'cuLaunchKernel') return bindLaunch(launchNatives(driver), check, onFailure) as Method;
  if (isLinkFunction(name)) {
    const nativeDeclaration: DriverFunction = { ...functions, ...bindingFunctions }[name];
    const native = compile(driver, nativeDeclaration, ignore, (result) => new LinkFailure(result));
    return bindLink(name, native, check, (result, args, log) => describe(name, args, nameOfResult(result), log));
  }
  if (name === 'cuLaunchKernelEx') {
    const pointerListOf = bindPointerList({
      cuStreamIsCapturing: bind(driver, 'cuStreamIsCapturing', describe),
      cuFuncGetParamInfo: bind(driver, 'cuFuncGetParamInfo', describe),
    } as Parameters<typeof bindPointerList>[0]);
    return bindLaunchEx(launchNatives(driver), check, onFailure, pointerListOf) as Method;
  }
  if (name === 'cuThreadExchangeStreamCaptureMode') {
    const native = compile(driver, bindingFunctions[name], ignore, (result, [mode]) =>
      onFailure(result, [...(mode as Int32Array)]),
    );
    return (...args) => {
      check(args);
      const mode = Int32Array.of(args[0] as number);
      native(mode);
      return mode[0];
    };
  }
  if (name === 'cuModuleLoadDataEx') {
    const native = compile(driver, bindingFunctions[name], ignore, (result, [image, , , values]) =>
      onFailure(result, [image, Number((values as BigUint64Array)[0])]),
    );
    return (...args) => {
      check(args);
      return native(args[0], 1, Int32Array.of(JitOption.SPLIT_COMPILE), BigUint64Array.of(BigInt(args[1] as number)));
    };
  }
  if (name === 'cuGraphExecUpdate') {
    const native = compile(driver, bindingFunctions[name], check, (result, args) => {
      throw describe(name, args, nameOfResult(result), updateRefusal(args[2] as Int32Array));
    });
    return (exec, graph) => native(exec, graph, newUpdateInfo());
  }
  return compile(driver, declaration, check, onFailure);
}

/** A C function as it is: it takes what koffi takes, and returns a `CUresult`. */
export function bare(driver: OpenLibrary, declaration: DriverFunction): Method {
  return lookUp(driver, declaration, planCall(declaration.params));
}

/** The bare C functions that launches are made of. */
export function launchNatives(driver: OpenLibrary): LaunchNatives {
  return {
    launchEx: bare(driver, bindingFunctions.cuLaunchKernelEx),
    push: bare(driver, functions.cuCtxPushCurrent),
    pop: bare(driver, functions.cuCtxPopCurrent),
  };
}

/**
 * Writes out a method for one function. With code of its own, V8 inlines the checks and encoders; one closure shared by
 * all functions costs more than the native call.
 */
export function compile(
  driver: OpenLibrary,
  declaration: DriverFunction,
  check: (args: unknown[]) => void,
  onFailure: (result: number, args: unknown[]) => unknown,
  alsoSuccess?: number,
): Method {
  const plan = planCall(declaration.params);
  const inputs = inputsOf(declaration);
  const scope: Record<string, unknown> = {
    native: lookUp(driver, declaration, plan),
    decode: plan.decode,
    check,
    onFailure,
  };
  const named = (value: unknown): string => {
    const name = `constant${Object.keys(scope).length}`;
    scope[name] = value;
    return name;
  };

  const args = inputs.map((_, i) => `arg${i}`).join(', ');
  const tests = inputs.map((param, i) => `${named(acceptorOf(param))}(arg${i}, ${named(param)})`);
  const nativeArgs = plan.args.map((arg) => {
    if ('constant' in arg) return arg.constant;
    return arg.encode ? `${named(arg.encode)}(arg${arg.input}, ${named(inputs[arg.input])})` : `arg${arg.input}`;
  });
  const succeeded = alsoSuccess === undefined ? 'result === 0' : `result === 0 || result === ${alsoSuccess}`;
  const outcome = `${succeeded} ? ${declaration.isQuery ?? 'decode()'} : onFailure(result, [${args}])`;
  const source = `
    const { ${Object.keys(scope)} } = scope;
    return function ${declaration.symbol}(${args}) {
      if (!(${[!hasExtent(inputs), ...tests].join(' && ')})) check([${args}]);
      const result = native(${nativeArgs.join(', ')});
      return ${declaration.returnsText ? "result ?? ''" : outcome};
    };`;
  return new Function('scope', source)(scope);
}

function lookUp({ library, path }: OpenLibrary, declaration: DriverFunction, plan: CallPlan): Method {
  const types = plan.args.map(({ type }) => type);
  try {
    return library.func(declaration.symbol, declaration.returnsText ? 'const char *' : 'int', types);
  } catch {
    return () => {
      throw cudaError(
        'CU_DRIVER_TOO_OLD',
        `The NVIDIA driver at ${path} has no ${declaration.symbol}.`,
        `Update it to one that supports CUDA ${declaration.since ?? '12.0'} or later; nvidia-smi shows the version.`,
      );
    };
  }
}

/** Makes a function that gives what the driver's compiler says about an image that has just been refused. */
function bindCompilerLog(driver: OpenLibrary): (image: Uint8Array) => string {
  const load = compile(driver, bindingFunctions.cuModuleLoadDataEx, ignore, ignore);
  return (image) => {
    const log = Buffer.alloc(8192);
    const options = Int32Array.of(JitOption.ERROR_LOG_BUFFER, JitOption.ERROR_LOG_BUFFER_SIZE_BYTES);
    const values = BigUint64Array.of(BigInt(hostAddress(log)), BigInt(log.length - 1));
    load(image, options.length, options, values);
    return log.toString('utf8', 0, log.indexOf(0)).trim();
  };
}
