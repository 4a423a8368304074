import type { LibraryApi } from '@cu/driver';
import type { DriverApi, FunctionName } from '@cu/driver/internal';
import type { HostArray, Steps } from '../common/steps.ts';
import type { Call } from '../state/call.ts';

type Input<T> = T extends number | null ? number : T extends Uint8Array ? T : T extends ArrayBufferView ? HostArray : T;
type Inputs<Args> = { [Index in keyof Args]: Input<Args[Index]> };
type Output<T> = T extends number ? number : T;

type Handler<Method> = Method extends (...args: infer Args) => infer Result
  ? (call: Call, ...args: Inputs<Args>) => Output<Result> | Steps<Output<Result>>
  : never;

/** What the machine does for each function of the driver. A function without a handler does not compile. */
export type Handlers = { readonly [Name in FunctionName]: Handler<DriverApi[Name]> };

/** The same for NCCL, which the machine stands in for. */
export type NcclHandlers = { readonly [Name in keyof LibraryApi<'nccl'>]: Handler<LibraryApi<'nccl'>[Name]> };

/** The name of any function that the machine answers. */
export type CallName = FunctionName | keyof NcclHandlers;
