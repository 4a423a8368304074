import { checkAwaited } from '../builtins/matrix/warpgroup.ts';
import type { Register } from '../symbols/scope.ts';
import type { DataFlow } from './data-flow.ts';
import type { Step } from './routine.ts';
import type { Writer } from './writer.ts';

/** The word of a register, after its taint, that has the number of the `wgmma` whose result it is, or 0. */
export const PRODUCT_NUMBER = 9;

/** Writes the code that reports a use of `wgmma`'s results before their wait. A move is no use, and passes the duty on. */
export function trackInFlight(step: Step, flow: DataFlow, code: Writer): void {
  const { opcode, line } = step.instruction;
  const { results, sources } = flow.of(step);
  const mayBeInFlight = (register: Register): boolean => flow.mayBeInFlight(register);
  const numbers = sources.filter(mayBeInFlight).map((source) => code.read(source, PRODUCT_NUMBER));
  const isMove = opcode === 'mov';
  if (!isMove) {
    for (const number of numbers) code.emit(`if(${number}!==0)${code.bind(checkAwaited)}(t,${number},${line});`);
  }
  if (opcode === 'wgmma') return;
  const passed = isMove && numbers.length > 0 ? code.temporary(`Math.max(${numbers.join()})`) : '0';
  for (const result of results.filter(mayBeInFlight)) code.write(result, PRODUCT_NUMBER, passed);
}
