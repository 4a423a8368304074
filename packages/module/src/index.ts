export type { KernelArgument } from './arguments.ts';
export { Kernel, type LaunchOptions } from './kernel.ts';
export { Module } from './module.ts';
