"""Records what NumPy gives for each case, in ../cases.br. Run it with `npm run record:numpy`; it needs NumPy 2.3."""

import pathlib
import subprocess
import warnings

import numpy as np

import cases
import elementwise
import formats
import mixtures
import reductions
import selection
import structure

assert np.finfo(np.longdouble).nmant > 52, "The true values are worked out in long double, which is only a double here."
warnings.simplefilter("ignore")
for topic in [structure, elementwise, reductions, selection, mixtures, formats]:
    topic.record()

# Python has no Brotli, whose long window makes the file half of what gzip would.
compress = "process.stdin.pipe(zlib.createBrotliCompress()).pipe(process.stdout)"
packed = subprocess.run(["node", "-e", compress], input=cases.recording(), stdout=subprocess.PIPE, check=True).stdout
(pathlib.Path(__file__).parent.parent / "cases.br").write_bytes(packed)
print(f"Recorded {len(cases.cases)} cases in {len(packed)} bytes.")
