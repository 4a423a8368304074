// Runs start.mjs as a user who has no home: no HOME, and no entry in the password database.

import { syncBuiltinESMExports } from 'node:module';
import os from 'node:os';

os.homedir = () => {
  throw Object.assign(new Error('uv_os_homedir returned ENOENT'), { code: 'ERR_SYSTEM_ERROR' });
};
syncBuiltinESMExports();
await import('./start.mjs');
