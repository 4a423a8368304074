import type { Context, Token } from '@cu/context';
import type { Module } from '@cu/module';

/** What a Worker is given: where to run, the code, and its part of the numbers. */
export interface Job {
  readonly context: Token<Context>;
  readonly module: Token<Module>;
  readonly first: number;
  readonly count: number;
}

/** What it sends back. */
export interface Report {
  readonly steps: Uint32Array;
  readonly where: string;
  readonly kernelMs: number;
  readonly totalMs: number;
}
