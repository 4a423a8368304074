// Calls every function before cuInit, with NULL handles and arguments that are otherwise harmless.

import { backend } from '@cu/driver';
import { functions, inputsOf } from '@cu/driver/internal';
import { answer, configOf, poolOn } from '../../rig.mjs';

function blank({ passing }) {
  if (passing === 'handle' || passing === 'null') return null;
  if (passing === 'ipc-handle') return '00'.repeat(64);
  if (passing === 'launch-config') return configOf();
  if (passing === 'kernel-node') return { ...configOf(), func: null, params: new Uint8Array() };
  if (passing === 'bytes' || passing.startsWith('host-')) return new Uint8Array(8);
  return { string: 'name', struct: poolOn(0), structs: [], handles: [] }[passing] ?? 0;
}

/** Blanks are not harmless for these: the binding refuses them, or the driver might before it looks for cuInit. */
const valid = { cuTensorMapEncodeTiled: [0, 1, 4096, [16], [], [16], [1], 0, 0, 0, 0] };

const cu = backend();
const answers = Object.entries(functions)
  .filter(([name]) => name !== 'cuInit')
  .map(([name, row]) => [name, answer(() => cu[name](...(valid[name] ?? inputsOf(row).map(blank))))]);
console.log(JSON.stringify(Object.fromEntries(answers)));
