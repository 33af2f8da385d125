"""Three training steps of a small transformer layer, with NVTX ranges.

Two steps warm up first; recording begins at cudaProfilerStart.
"""

import torch
from torch.cuda import nvtx

torch.manual_seed(0)
model = torch.nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(16, 128, 256).pin_memory()  # 2 MiB


def step():
    with nvtx.range("load"):
        inputs = batch.cuda(non_blocking=True)
    with nvtx.range("forward"), torch.autocast("cuda", torch.bfloat16):
        loss = model(inputs).square().mean()
    with nvtx.range("backward"):
        loss.backward()
    with nvtx.range("optimizer"):
        optimizer.step()
        optimizer.zero_grad()
    return loss.item()


step(), step()
torch.cuda.profiler.start()
for _ in range(3):
    with nvtx.range("step"):
        step()
torch.cuda.profiler.stop()
