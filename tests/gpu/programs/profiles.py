"""Uses gputrace from inside PyTorch. Each argument names a function here; files go to the cwd."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import torch

import gputrace

x = torch.ones(1 << 20, device="cuda")


def work():
    for step in range(3):
        with gputrace.region("step", payload=step), torch.cuda.nvtx.range("torch's own"):
            x.add_(1)
    gputrace.mark("done", {"steps": 3})
    x[:256].cpu()


def repeat(agent):
    for number in range(3):
        with gputrace.profile(f"{agent}.{number}.parquet", agent=agent):
            work()
        work()
    with gputrace.profile(f"{agent}.raw.parquet", agent=agent, raw=True):
        work()
    gputrace.benchmark(lambda: x.mul_(1), repeat=20, agent=agent, output=f"{agent}.bench.parquet")


def native():
    repeat("native")


def python():
    repeat("cupti-python")


def external():
    work()
    with gputrace.profile(external=True):
        work()
    work()


def train():
    """A launch-bound loop. Prints the seconds that 100 steps took, and then that saving did."""
    layer = torch.nn.TransformerEncoderLayer(128, 4, 256, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 6).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    batch = torch.randn(8, 64, 128, device="cuda")

    def steps():
        began = time.perf_counter()
        for _ in range(100):
            model(batch).square().mean().backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()
        return time.perf_counter() - began

    steps()
    seconds = {"none": [], "native": [], "cupti-python": []}
    for _ in range(3):
        seconds["none"].append((steps(), 0))
        for agent in ("native", "cupti-python"):
            with gputrace.profile(f"{agent}.train.parquet", agent=agent):
                took, ended = steps(), time.perf_counter()
            seconds[agent].append((took, time.perf_counter() - ended))
    print(json.dumps(seconds))


def counters():
    try:
        with gputrace.profile(counters="dram__bytes_red.sum"):
            sys.exit("the block ran")
    except gputrace.GputraceError as error:
        print(error)
    with gputrace.profile("plain.parquet"):
        x.add_(1)
    matrix = torch.randn(2048, 2048, device="cuda", dtype=torch.bfloat16)
    doubles, halves = x.double(), x.half()
    matrix @ matrix
    every = "flops_sp,flops_dp,flops_hp,tensor,memory,occupancy,divergence"
    with gputrace.profile("groups.parquet", counters=every):
        matrix @ matrix
        doubles.add_(doubles, alpha=2)
        halves.add_(halves, alpha=2)
    with gputrace.profile("some.parquet", counters="flops_sp", kernels="_add<", launches=2):
        for power in range(4):
            x.fill_(1)
            x[: 1 << 20 - power].add_(x[: 1 << 20 - power], alpha=2)
    graph = torch.cuda.CUDAGraph()
    with gputrace.profile("graph.parquet", counters="flops_sp"):
        with torch.cuda.graph(graph):
            x.add_(1)
        graph.replay()
        x.mul_(2)


def threads():
    def launch(size):
        with torch.cuda.stream(torch.cuda.Stream()), gputrace.region("thread", size):
            for _ in range(3):
                x[:size].add_(x[:size], alpha=2)

    with gputrace.profile("threads.parquet", counters="flops_sp"), ThreadPoolExecutor(4) as pool:
        list(pool.map(launch, [1024, 2048, 4096, 8192]))


def crowded():
    """Profiles come and go while other threads launch, copy and free, some holding the GIL."""
    ended = threading.Event()

    def churn():
        while not ended.is_set():
            torch.ones(1 << 20, device="cuda").sum().item()
            torch.cuda.empty_cache()

    with ThreadPoolExecutor(3) as pool:
        churning = [pool.submit(churn) for _ in range(3)]
        try:
            for agent in ("native", "cupti-python") * 8:
                with gputrace.profile(f"{agent}.crowded.parquet", agent=agent):
                    time.sleep(0.45)
        finally:
            ended.set()
        for future in churning:
            future.result()


def busy():
    """Prints what a second recording says while this one holds the counters."""
    second = [sys.executable, "-m", "gputrace", "record", "--counters", "memory", "echo", "ran"]
    with gputrace.profile(sample=True):
        subprocess.run(second, stderr=subprocess.STDOUT)


def sample():
    big = torch.ones(1 << 28, device="cuda")
    big.mul_(1)
    torch.cuda.synchronize()
    with gputrace.profile("sampled.parquet", sample=True):
        for name in ("busy", "idle", "busy"):
            with gputrace.region(name):
                for _ in range(100 if name == "busy" else 0):
                    big.mul_(1)
                time.sleep(0.05 if name == "idle" else 0)
                torch.cuda.synchronize()


for name in sys.argv[1:]:
    globals()[name]()
