// Compiled and never run. Each line that expects an error fails to compile without one.

import type { DType, NDArray } from '@cu/array';
import { fft, ifft, irfft, rfft } from '@cu/linalg';

declare function of<D extends DType>(dtype: D): NDArray<D>;

fft(of('float32')) satisfies NDArray<'complex64'>;
ifft(of('bfloat16'), { axis: [0, 1] }) satisfies NDArray<'complex64'>;
rfft(of('int8')) satisfies NDArray<'complex128'>;
irfft(rfft(of('float32')), { n: 5 }) satisfies NDArray<'float32'>;
irfft(of('complex128')) satisfies NDArray<'float64'>;
irfft(of('complex128'), { out: of('float16') }) satisfies NDArray<'float16'>;
// @ts-expect-error: the type that is wanted does not choose the dtype
const wide: NDArray<'complex128'> = fft(of('float32'));
// @ts-expect-error: not a real array
rfft(wide);
// @ts-expect-error: a spectrum is complex
fft(wide, { out: of('float64') });
