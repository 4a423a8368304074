import type { Methods } from '../backend.ts';
import { cublas } from './cublas.ts';
import { cufft } from './cufft.ts';
import { nccl } from './nccl.ts';

/** The libraries that a backend may have besides the driver. */
export const libraries = { cublas, cufft, nccl };

type Tables = typeof libraries;

/** The name of a library that a backend may have. */
export type BackendLibrary = keyof Tables;

/** A library's functions, as methods in the manner of the driver's. */
export type LibraryApi<Name extends BackendLibrary> = Methods<Tables[Name]['functions']>;

/** A library's name for an error, such as `CUBLAS_STATUS_ALLOC_FAILED` or `ncclRemoteError`. */
export type LibraryErrorCode = { [Name in BackendLibrary]: keyof Tables[Name]['statuses'] }[BackendLibrary];
