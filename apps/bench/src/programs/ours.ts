import { measureCases } from '../cases/ours.ts';
import { programs } from './cases.ts';

await measureCases(programs);
