import {
  CudaError,
  type CudaErrorCode,
  cudaError,
  type DriverErrorCode,
  hideLibraryFrames,
  isFatal,
  launchesBlock,
  messageOf,
} from '@cu/base';
import { explanations } from './explanations.ts';
import { type DriverFunction, type FunctionName, functions, inputsOf } from './functions.ts';
import { InFlightTable } from './in-flight.ts';
import type { KernelNodeParams } from './launch-config.ts';
import { type GivenField, mapFields, type StructLayout } from './layout.ts';
import type { Param } from './params.ts';

/** Turns a failed call into its error. `detail` is whatever more the backend knows. */
export type DescribeFailure = (
  name: FunctionName,
  args: readonly unknown[],
  code: CudaErrorCode,
  detail?: string,
) => CudaError;

/** Makes one backend's `DescribeFailure`, which remembers the first fault so that later errors can cite it. */
export function failureDescriber(inFlight: SharedArrayBuffer): DescribeFailure {
  let fault: { error: CudaError; seenBy: FunctionName; account: string[] } | undefined;

  return (name, args, code, detail) => {
    const [meaning, remedy] = explanations[code as DriverErrorCode] ?? [];
    const details = detail ? detail.split('\n') : [];
    if (!isFatal(code)) {
      const call = describeCall(name, functions[name], args);
      return cudaError(
        code,
        meaning ? `${call} failed: ${meaning}.` : `${call} failed with ${code}.`,
        ...details,
        remedy,
      );
    }

    // The call that hears of a fault seldom has a part in it, so the message starts with the kernels.
    const account = fault?.account ?? [
      meaning ? `A kernel faulted: ${meaning}.` : `A kernel faulted, with ${code}.`,
      ...details,
      ...describeInFlight(inFlight),
    ];
    const outcome = fault
      ? `${name} failed, because an earlier kernel fault ended CUDA for this process. ${fault.seenBy} was the first to see it.`
      : `This is fatal: a kernel fault ends CUDA for the whole process, in every context and thread. ${name} reported it.`;
    const ways = [
      !launchesBlock && 'With CUDA_LAUNCH_BLOCKING=1 in the environment, the launch that faults throws this itself.',
      // A backend that says where a kernel faulted has already done what that remedy advises.
      !detail && remedy,
    ];
    const error = new CudaError(code, messageOf([...account, outcome, ...ways]), fault && { cause: fault.error });
    hideLibraryFrames(error);
    fault ??= { error, seenBy: name, account };
    return error;
  };
}

function describeInFlight(memory: SharedArrayBuffer): string[] {
  const lines = new InFlightTable(memory).freeze();
  return lines.length > 0
    ? lines
    : ['No launch of these packages was in flight. Look at native code, and at direct calls of the driver.'];
}

/** A call with its arguments, for a message. */
export function describeCall(name: string, declaration: DriverFunction, args: readonly unknown[]): string {
  const described = inputsOf(declaration).map((param, i) => `${param.name}: ${describeValue(param, args[i])}`);
  return `${name}(${described.join(', ')})`;
}

function describeValue({ c, passing, layout }: Param, value: unknown): string {
  if (ArrayBuffer.isView(value)) return `${value.byteLength} bytes`;
  if (typeof value === 'number' && (passing === 'handle' || /^CUdeviceptr$|^(const )?void \*$/.test(c)))
    return `0x${value.toString(16)}`;
  // Whoever knows it can join the job, so it stays out of logs.
  if (passing === 'unique-id') return '128 bytes';
  if (passing === 'struct') return JSON.stringify(mapFields(layout as StructLayout, value, describeField));
  if (passing === 'kernel-node') {
    const { func, params, ...sizes } = value as KernelNodeParams;
    return JSON.stringify({ func: `0x${(func ?? 0).toString(16)}`, ...sizes, params: `${params.byteLength} bytes` });
  }
  return JSON.stringify(value);
}

function describeField({ value }: GivenField): unknown {
  return ArrayBuffer.isView(value) ? `${value.byteLength} bytes` : value;
}
