import type { PtxModule, Statement } from './tree.ts';

/** The most functions in one chain of direct calls. A chain is not followed round a recursion. */
export function callDepthOf(module: PtxModule): number {
  const callees = new Map<string, string[]>();
  for (const item of module.items) {
    if ((item.kind === 'entry' || item.kind === 'func') && item.body) callees.set(item.name, calleesIn(item.body));
  }

  // The search keeps its own stack, since the chain may be deeper than JavaScript's.
  const depths = new Map<string, number>();
  const stack = [...callees.keys()].map((name) => ({ name, isLeaving: false }));
  let deepest = 0;
  for (let step = stack.pop(); step; step = stack.pop()) {
    const { name, isLeaving } = step;
    const called = callees.get(name) ?? [];
    if (isLeaving) {
      const depth = 1 + called.reduce((most, callee) => Math.max(most, depths.get(callee) ?? 0), 0);
      depths.set(name, depth);
      deepest = Math.max(deepest, depth);
    } else if (!depths.has(name)) {
      depths.set(name, 0);
      stack.push({ name, isLeaving: true });
      for (const callee of called) stack.push({ name: callee, isLeaving: false });
    }
  }
  return deepest;
}

function calleesIn(body: readonly Statement[]): string[] {
  return body.flatMap((statement) => {
    if (statement.kind === 'block') return calleesIn(statement.body);
    if (statement.kind !== 'instruction' || statement.opcode !== 'call') return [];
    return statement.operands.find((operand) => operand.kind === 'name')?.name ?? [];
  });
}
