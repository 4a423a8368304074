import { measureCases } from '../cases/ours.ts';
import { solvers } from './cases.ts';

await measureCases(solvers);
