// Blurs the PNG images that are posted to it, until SIGINT or SIGTERM.

import { once } from 'node:events';
import { Device } from '@cu/context';
import { Pool } from './pool.ts';
import { serve } from './server.ts';
import { settings } from './settings.ts';

// Counting the devices makes no context, so this process holds none of their memory.
const pool = new Pool(settings.devices ?? Device.all().map((device) => device.ordinal));
try {
  await pool.started();
  if (!pool.ready) throw new Error('The process of no GPU could start.');
  const server = await serve(pool);
  const stopping = Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
  console.log(`Listening on ${server.url}`);
  await stopping;
  await server.close();
} finally {
  await pool.stop();
}
