// Prints the closing line of .ci/run, and fails if anything did. It needs no build, since the build may be what failed.
// Arguments: vitest's JSON report, the exit status of `npm test`, and the number of other steps that failed.

import { readFileSync } from 'node:fs';

const [reportPath, testStatus, failedSteps] = process.argv.slice(2);

function testFiles() {
  try {
    return JSON.parse(readFileSync(reportPath, 'utf8')).testResults;
  } catch {
    return [];
  }
}

const hasFailed = ({ status }) => status === 'failed';
const files = testFiles();
const tests = files.flatMap((file) => file.assertionResults);
const passed = tests.filter(({ status }) => status === 'passed').length;
const failedTests = tests.filter(hasFailed).length;
const skipped = tests.length - passed - failedTests;

// A file that cannot be loaded, a failed build and an unhandled error are failures that belong to no test.
const brokenFiles = files.filter((file) => hasFailed(file) && !file.assertionResults.some(hasFailed)).length;
const runFailed = testStatus !== '0' || passed === 0;
const failed = Math.max(failedTests + brokenFiles, Number(runFailed)) + Number(failedSteps);

console.log(`${passed} passed, ${failed} failed${skipped > 0 ? `, ${skipped} skipped` : ''}`);
process.exitCode = failed > 0 ? 1 : 0;
