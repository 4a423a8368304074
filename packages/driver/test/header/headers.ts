import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { delimiter, join } from 'node:path';

/** One copy of one of NVIDIA's headers. */
export interface Header {
  readonly path: string;
  readonly text: string;
  /** The folder of the headers that it includes, if they are not beside it. */
  readonly includes?: string;
}

/** Every copy of a header: in the folders that CU_TEST_HEADERS lists, which must exist, and in installed toolkits. */
export function findHeaders(file: string): Header[] {
  const { CU_TEST_HEADERS = '', CUDA_HOME, CUDA_PATH, CONDA_PREFIX } = process.env;
  const listed = CU_TEST_HEADERS.split(delimiter).filter(Boolean);
  const absent = listed.find((folder) => !existsSync(folder));
  if (absent) throw new Error(`CU_TEST_HEADERS lists ${absent}, which does not exist.`);

  const installed = [CUDA_HOME, CUDA_PATH, CONDA_PREFIX, '/usr/local/cuda', '/usr'].flatMap((root) =>
    root ? [join(root, 'include'), join(root, 'targets/x86_64-linux/include')] : [],
  );
  const paths = [...listed, ...installed].map((folder) => join(folder, file)).filter((path) => existsSync(path));
  return [...new Set(paths.map((path) => realpathSync(path)))].map((path) => ({
    path,
    text: readFileSync(path, 'utf8'),
  }));
}
