// Loads entries of packages by `import` or `require`, calls an export of those that name one, and prints the copies of
// libcuda that the process then holds.

import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

const [how, entries] = process.argv.slice(2);
for (const { manifest, specifier, call } of JSON.parse(entries)) {
  const require = createRequire(manifest);
  const loaded = how === 'require' ? require(specifier) : await import(pathToFileURL(require.resolve(specifier)));
  if (call) loaded[call]();
}

process.report.excludeNetwork = true;
console.log(JSON.stringify(process.report.getReport().sharedObjects.filter((path) => path.includes('libcuda'))));
