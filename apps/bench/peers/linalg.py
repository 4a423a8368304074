"""Products and transforms in PyTorch.

The argument is the workload as JSON. Prints each figure's samples as JSON.
"""

import json
import sys
import time
from types import SimpleNamespace

import torch

from measure import measure_calls

work = SimpleNamespace(**json.loads(sys.argv[1]))
# True float32, and float16 summed in float32, as ours are.
torch.set_float32_matmul_precision("highest")
torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False


def timed(operation, repeats):
    times = []
    for _ in range(work.samples):
        time.sleep(work.restMs / 1000)
        times += measure_calls(1, operation, repeats, torch.cuda.synchronize)
    return times


def uniform(*shape):
    return 2 * torch.rand(shape, device="cuda") - 1


def timed_transform(case):
    shape = case["shape"]
    values = uniform(*shape) if case["dtype"] == "float32" else torch.complex(uniform(*shape), uniform(*shape))
    values = values.to(getattr(torch, case["dtype"]))
    call = getattr(torch.fft, case["call"] + "n")
    return timed(lambda: call(values, dim=case["axes"]), work.repeats["fft"])


results = {name: timed_transform(case) for name, case in work.transforms.items()}
a, b = uniform(work.side, work.side), uniform(work.side, work.side)
half_a, half_b = a.half(), b.half()
x = torch.complex(uniform(work.fftLength), uniform(work.fftLength))
operations = {"fft": lambda: torch.fft.fft(x), "float16": lambda: half_a @ half_b, "float32": lambda: a @ b}
results |= {name: timed(operation, work.repeats[name]) for name, operation in operations.items()}
print(json.dumps(results))
