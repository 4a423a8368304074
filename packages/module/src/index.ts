export type { KernelInfo } from './catalogue.ts';
export type { CompileOptions } from './compile/options.ts';
export { type HostArgument, In, InOut, Out } from './host-arguments.ts';
export { Kernel, type LaunchOptions, type OccupancyOptions } from './kernel.ts';
export { type ImageOptions, Module } from './module.ts';
export type { Occupancy } from './occupancy.ts';
export type { ArgumentsOf, KernelArgument } from './params/signature.ts';
