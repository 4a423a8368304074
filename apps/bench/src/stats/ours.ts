import { measureCases } from '../cases/ours.ts';
import { statistics } from './cases.ts';

await measureCases(statistics);
