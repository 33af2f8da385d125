"""A launch-bound training loop. Takes orders and answers as empty_kernels.cu does, in steps."""

import os
import resource
import sys
import time

import torch

layer = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6, enable_nested_tensor=False).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(4, 32, 128, device="cuda")
if "--torch-profiler" in sys.argv:
    profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    profiler.start()

with open(sys.argv[-2]) as orders, open(sys.argv[-1], "w") as answers:
    for steps in map(int, orders):
        start = time.perf_counter_ns()
        for _ in range(steps):
            with torch.cuda.nvtx.range("step"):
                model(batch).square().mean().backward()
                optimizer.step()
                optimizer.zero_grad()
        torch.cuda.synchronize()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        each = (time.perf_counter_ns() - start) / steps
        print(each, 0, peak, os.getpid(), file=answers, flush=True)
if "--torch-profiler" in sys.argv:
    os._exit(0)  # its export is not what is measured
