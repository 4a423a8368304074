import { serve } from './compile/worker.ts';

serve();
