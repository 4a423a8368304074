"""Records what NumPy gives for each case, in ../cases.br. Run it with `npm run record:numpy`; it needs NumPy 2.3."""

import pathlib
import warnings

import numpy as np

import elementwise
import formats
import mixtures
import packing
import reductions
import selection
import structure

assert np.finfo(np.longdouble).nmant > 52, "The true values are worked out in long double, which is only a double here."
warnings.simplefilter("ignore")
for topic in [structure, elementwise, reductions, selection, mixtures, formats]:
    topic.record()

packing.save(pathlib.Path(__file__).parent.parent / "cases.br")
