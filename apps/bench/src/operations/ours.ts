import { measureCases } from '../cases/ours.ts';
import { operations } from './cases.ts';

await measureCases(operations);
