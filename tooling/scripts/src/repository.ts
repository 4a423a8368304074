import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The root of the checkout. */
export const root = fileURLToPath(new URL('../../..', import.meta.url));

/** The files that git tracks or would track, relative to the root. */
export function repositoryFiles(...patterns: string[]): string[] {
  const args = ['ls-files', '-z', '--cached', '--others', '--exclude-standard', '--', ...patterns];
  return execFileSync('git', args, { cwd: root, encoding: 'utf8' }).split('\0').filter(Boolean);
}

/** Makes a temporary folder, which is removed when the script ends. */
export function scratchFolder(name: string): string {
  const folder = mkdtempSync(join(tmpdir(), `cu-${name}-`));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

type Ranges = Readonly<Record<string, string>>;

/** What the scripts use of a package.json. */
export interface Manifest {
  /** Relative to the root. */
  readonly folder: string;
  readonly name: string;
  readonly private?: boolean;
  readonly exports?: Readonly<Record<string, string | { readonly types: string }>>;
  readonly dependencies?: Ranges;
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
