// Loads one entry of a package by `import` or `require`, calls one of its exports if one is named, and prints the
// copies of libcuda that the process then holds.

import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

const [how, manifest, specifier, call] = process.argv.slice(2);
const require = createRequire(manifest);
const loaded = how === 'require' ? require(specifier) : await import(pathToFileURL(require.resolve(specifier)));
if (call) loaded[call]();

process.report.excludeNetwork = true;
console.log(JSON.stringify(process.report.getReport().sharedObjects.filter((path) => path.includes('libcuda'))));
