// For `node --import @cu/sim/register`: runs the program on a machine described by the CU_SIM_* variables.

import { setBackend } from '@cu/driver';
import { chosenLocator } from '@cu/driver/internal';
import { optionsFromEnvironment } from './options.ts';
import { simulator } from './simulator.ts';

// Workers inherit `--import`, and must stay on the machine that they inherit too.
if (!chosenLocator()) setBackend(simulator(optionsFromEnvironment(process.env)));
