"""Timelines for the tests of the analyses: built launch by launch, or drawn at random."""

import random

from support.traces import call, copy, fact, kernel, make_run, span

US, MS = 10**3, 10**6
GPU = fact(
    "device", device=0, attributes={"multiprocessors": 100, "compute_major": 9, "compute_minor": 0}
)
FULL_GRID = {"grid_x": 1000, "grid_y": 1, "grid_z": 1}


class Program:
    """One host thread that feeds one stream. A launch takes 4 µs, and 1 µs more to arrive."""

    def __init__(self):
        self.records, self.now, self._gpu_free, self._launches = [GPU], MS, 0, 0

    def launch(self, length, name="work", api="cudaLaunchKernel", **fields):
        start = max(self._gpu_free, self.now + 5 * US)
        self._launches += 1
        self._gpu_free = start + length
        self.call(api, 4 * US, self._launches)
        self.records.append(
            kernel(start, start + length, self._launches, name, **(FULL_GRID | fields))
        )

    def upload(self, length, memory, size=2**24):
        self.launch(
            length, None, "cudaMemcpyAsync",
            kind="copy", direction="host_to_device", source_memory=memory, bytes=size,
        )  # fmt: skip

    def call(self, name, length, correlation_id=None):
        self.records.append(call(self.now, self.now + length, correlation_id, name))
        self.now += length

    def synchronize(self):
        self.call("cudaDeviceSynchronize", max(self._gpu_free - self.now, 0) + US)

    def work(self, length, name=None):
        if name:
            self.records.append(span(name, self.now, self.now + length))
        self.now += length

    def run(self, folder):
        return make_run(folder, self.records)


def random_records(seed):
    """Two processes on a coarse clock, so that ties abound and a test can count tick by tick."""
    draw, records = random.Random(seed), []

    def nest(process, thread, start, end, depth):
        while depth < 4 and end - start > 1 and draw.random() < 0.8:
            first = draw.randrange(start, end)
            start = draw.randint(first + 1, end)
            place = {"process": process, "thread": thread, "marker_id": len(records) + 1}
            records.append(span(draw.choice("abc"), first, start, **place))
            nest(process, thread, first, start, depth + 1)

    for process in (1, 2):
        for thread in (1, 2):
            place = {"process": process, "thread": thread, "marker_id": len(records) + 1}
            records.append(span("root", 10, 390, **place))
            for start in range(10, 390, 95):
                nest(process, thread, start, start + 95, 0)
        for launch in range(1, 31):
            called = draw.randrange(1, 400)
            if draw.random() < 0.9:
                place = {"process": process, "thread": draw.choice((1, 2))}
                records.append(call(called, called + draw.randint(1, 4), launch, **place))
            for _ in range(draw.choice((1, 1, 1, 3))):
                start = called + draw.randrange(40)
                times = start, start + draw.randrange(25), launch
                place = {
                    "process": process,
                    "device": draw.randrange(2),
                    "stream": draw.randrange(3),
                }
                name = draw.choice(("gemm", "gemm", "ncclDevKernel_AllReduce", None))
                records.append(kernel(*times, name, **place) if name else copy(*times, **place))
        for start in draw.sample(range(1, 400), 12):
            name = draw.choice(("cudaStreamSynchronize", "cudaMalloc", "cudaFree"))
            records.append(call(start, start + draw.randint(1, 20), None, name, process=process))
    return records


def rows(frame, *columns):
    return frame.select(columns).rows()
