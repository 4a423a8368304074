// turbo, without telemetry. Only the environment turns that off, and no way to set it in a script suits every shell.

import { createRequire } from 'node:module';

process.env.TURBO_TELEMETRY_DISABLED = '1';
createRequire(import.meta.url)('turbo/bin/turbo');
