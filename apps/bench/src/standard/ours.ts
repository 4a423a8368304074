import { measureCases } from '../cases/ours.ts';
import { standardCases } from './cases.ts';

await measureCases(standardCases);
