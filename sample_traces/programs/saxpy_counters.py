"""y = 2 x + y over N = 2**28 floats, with counters: 2 N FLOPs, 8 N bytes read and 4 N written.

CUDA is in use before the profile begins. With `--external`, an outer profiler measures instead.
"""

import sys

import torch

import gputrace

N = 1 << 28
x, y = torch.ones(N, device="cuda"), torch.ones(N, device="cuda")

if "--external" in sys.argv:
    profile = gputrace.profile(external=True)
else:
    groups = ["flops_sp", "memory", "occupancy", "divergence"]
    profile = gputrace.profile("saxpy_counters.parquet", counters=groups)

with profile, gputrace.region("saxpy", payload=N):
    y.add_(x, alpha=2)

assert (y == 3).all(), "replay has to leave the result of one run"
