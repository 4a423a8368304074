const isNode20 = process.versions.node.startsWith('20.');

/**
 * For a process that runs the simulator. Most of the code that it generates runs briefly, and Node 20's V8 optimises so
 * soon and inlines so much that a third of a run would go into compiling what is about to be dropped.
 */
export const compilerFlags = isNode20
  ? ['--interrupt-budget=1500000', '--max-inlined-bytecode-size-cumulative=300']
  : [];

/** For vitest's workers, which leave no core free for the collector's own threads. */
export const collectorFlags = [
  '--min-semi-space-size=16',
  ...(isNode20 ? ['--single-threaded-gc', '--initial-old-space-size=256', '--heap-growing-percent=200'] : []),
];
