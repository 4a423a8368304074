import { getOrInsert } from '../../util/collections.ts';
import type { Named } from '../symbols/scope.ts';
import { addressIn, type DataFlow, spread } from './data-flow.ts';
import type { Routine, Step } from './routine.ts';

const namesSpace = ({ instruction }: Step): boolean =>
  instruction.modifiers.some((modifier) => /^(shared|local|param)/.test(modifier));

/**
 * Tells the stores of a routine that surely go to global memory. With `-G` none names its state space, so an address is
 * followed back to a kernel's argument or a global variable.
 */
export function globalStoresOf(routine: Routine, flow: DataFlow): (store: Step) => boolean {
  const isKernel = routine.declaration.kind === 'entry';
  const baseOf = ({ instruction, scope }: Step): Named | undefined => scope.find(addressIn(instruction)?.base ?? '');

  const findOthers = (): Set<Named | undefined> => {
    const others = new Set(isKernel ? [] : routine.declaration.params.map(({ name }) => routine.scope.find(name)));
    const derived = new Map<Named | undefined, Named[]>();
    for (const step of routine.steps) {
      const { opcode } = step.instruction;
      const { results, sources } = flow.of(step);
      const base = baseOf(step);
      if (base?.kind === 'variable' && base.space === 'param') continue;
      if (base || opcode === 'call' || (opcode === 'cvta' && namesSpace(step))) {
        for (const result of results) if (result.bits === 64) others.add(result);
      } else for (const source of sources) getOrInsert(derived, source, () => []).push(...results);
    }
    spread(others, derived);
    return others;
  };

  /** The registers that may point elsewhere, which optimised code seldom needs. */
  let others: Set<Named | undefined> | undefined;
  return (store) => {
    if (store.instruction.modifiers.includes('global')) return true;
    const base = baseOf(store);
    if (namesSpace(store) || base?.kind !== 'register') return false;
    others ??= findOthers();
    return !others.has(base);
  };
}
