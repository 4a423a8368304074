import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { repositoryFiles, root } from './repository.ts';

type Ranges = Readonly<Record<string, string>>;

/** What the scripts use of a package.json. */
export interface Manifest {
  /** Relative to the root. */
  readonly folder: string;
  readonly name: string;
  readonly private?: boolean;
  readonly exports?: Readonly<Record<string, string | { readonly types: string }>>;
  readonly dependencies?: Ranges;
  readonly peerDependencies?: Ranges;
  readonly devDependencies?: Ranges;
}

/** Reads the package.json in a folder of the checkout. */
export function manifestOf(folder: string): Manifest {
  return { folder, ...JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8')) };
}

/** Every package but the root. */
export function workspacePackages(): Manifest[] {
  return repositoryFiles(':(glob)*/*/package.json').map((path) => manifestOf(dirname(path)));
}

/** What users may import from the published packages, with the declarations of each. */
export function publicEntries(): { specifier: string; folder: string; types: string }[] {
  return workspacePackages()
    .filter((manifest) => !manifest.private)
    .flatMap(({ name, folder, exports = {} }) =>
      Object.entries(exports).flatMap(([subpath, target]) =>
        typeof target === 'string' || subpath === './internal'
          ? []
          : { specifier: name + subpath.slice(1), folder, types: join(folder, target.types) },
      ),
    );
}
