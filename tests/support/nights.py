"""Nights of a training loop: built record by record, or drawn with the sample runs' noise."""

from dataclasses import replace

import numpy as np

import gputrace
from gputrace.reports.regressions.gate import Thresholds, judge
from gputrace.reports.regressions.series import Roles, Series
from support.traces import call, copy, fact, kernel, span, write_raw

US = 1000
KERNELS = {"gemm": 600 * US, "softmax": 300 * US, "norm": 98 * US, "tiny": 2 * US}
COPY_NS, LOAD_NS, GAP_NS = 100 * US, 50 * US, 10 * US


def loop(kernels=KERNELS, *, steps=6, load=LOAD_NS, start=0, device="H200", pinned=True, extra=()):
    """Each step waits `load` (one time, or one for each step), copies, and runs the kernels.

    `kernels` maps names to a duration, or to a list with one for each call. Every operation follows
    a gap of GAP_NS, so a step is idle for `load + GAP_NS * operations`.
    """
    records = [fact("device", device=0, name=device), *extra]
    now, ids = 1_000_000 + start, iter(range(1, 10**9))

    def launch(make, duration, **fields):
        nonlocal now
        number = next(ids)
        records.append(call(now + US, now + 5 * US, number))
        records.append(make(now + GAP_NS, now + GAP_NS + duration, number, **fields))
        now += GAP_NS + duration

    for step in range(steps):
        began = now
        now += load[step] if isinstance(load, list) else load
        records.append(span("load", began, now))
        memory = {"source_memory": "pinned" if pinned else "pageable", "memory": "device"}
        launch(copy, COPY_NS * (1 if pinned else 5), size=10**6, **memory)
        for name, durations in kernels.items():
            for duration in durations if isinstance(durations, list) else [durations]:
                launch(kernel, duration, name=name)
        records.append(span("step", began, now))
    return records


def scaled(name, factor):
    return KERNELS | {name: round(KERNELS[name] * factor)}


class Nights:
    """Adds loops to a store. Each starts at another time, so that it has its own content."""

    def __init__(self, folder, first=0):
        self.folder, self.path, self.count = folder, folder / "store", first

    def source(self, *args, **options):
        self.count += 1
        records = loop(*args, start=self.count, **options)
        return write_raw(self.folder / f"night{self.count}.parquet", records)

    def add(self, *args, name="train", **options):
        source = self.source(*args, **options)
        return gputrace.add_run(source, self.path, name=name, labels={"night": str(self.count)})

    @property
    def store(self):
        return gputrace.open(self.path)


class Simulator:
    """Draws the measures of new nights like those of real ones, step by step.

    A measure's nights differ as the real nights do, and on top of that its steps as their steps
    do. Half of the nightly variance is common to all that one thing paces, the tails are heavy
    (Student's t, 5 degrees), and one night in twenty has a stall of up to 20 ms in one step.
    """

    def __init__(self, real, seed, noise=1):
        self.real, self.random = real, np.random.default_rng(seed)
        self.roles = roles = Roles(real.measures, has_steps=True)
        self.steps = real.runs[0].steps - 1
        values, errors = real.numbers[:, 0], real.numbers[:, 1]
        self.level = values.mean(axis=0)
        scale = noise / self.level
        self.between = scale * values.std(axis=0, ddof=1)
        self.within = scale * errors.mean(axis=0) * np.sqrt(self.steps)
        self.kernels = np.array([each.kind == "kernel" for each in real.measures])
        self.major = np.flatnonzero(
            self.kernels & (self.level >= 0.05 * self.level[roles.work].sum())
        )
        self.place = {each.name: place for place, each in enumerate(real.measures)}

    def night(self, factors=None):
        """`factors` slows measures down, by their place."""
        roles, width = self.roles, len(self.level)
        common = np.where(roles.host_paced, *self._heavy(2))
        nightly = self.between * (common + self._heavy(width)) / np.sqrt(2)
        steps = self.level * np.exp(nightly + self.within * self._heavy((self.steps, width)))
        if self.random.random() < 0.05:
            phase = self.random.choice(np.flatnonzero(roles.idle_parts))
            steps[self.random.integers(self.steps), phase] += self.random.uniform(0, 20e6)
        for place, factor in (factors or {}).items():
            steps[:, place] *= factor
        parts = {"compute": self.kernels, "GPU busy": roles.work, "GPU idle": roles.idle_parts}
        for name, chosen in (parts | {"GPU span": roles.work | roles.idle_parts}).items():
            steps[:, self.place[name]] = steps[:, chosen].sum(axis=1)
        value, (*_, floor, calls) = steps.mean(axis=0), self.real.numbers.mean(axis=0)
        error = steps.std(axis=0, ddof=1) / np.sqrt(self.steps)
        return np.stack([value, error, floor * value / self.level, calls])

    def judged(self, nights):
        runs = [replace(self.real.runs[0], run_id=number + 1) for number in range(len(nights))]
        return list(judge(Series(runs, self.real.measures, np.array(nights)), Thresholds()))

    def in_a_row(self, count):
        """False alarms and catches in one history, where each clean night precedes a slow one."""
        slowed = self.random.choice(self.major, count)
        nights = [self.night() for _ in range(3)]
        for place in slowed:
            nights += [self.night(), self.night({place: 1.05})]
        results = self.judged(nights)[3:]
        alarms = sum(night.status != "passed" for night in results[::2])
        return alarms, sum(map(caught, results[1::2], slowed))

    def after(self, history, count):
        """The same where each night follows a history of its own, of this many clean runs."""
        alarms = catches = 0
        for place in self.random.choice(self.major, count):
            earlier = [self.night() for _ in range(history)]
            alarms += self.judged([*earlier, self.night()])[-1].status != "passed"
            catches += caught(self.judged([*earlier, self.night({place: 1.05})])[-1], place)
        return alarms, catches

    def _heavy(self, shape):
        return self.random.standard_t(5, shape) * np.sqrt(3 / 5)


def caught(night, place):
    return night.status == "regressed" and bool(night.comparison.regressed[place])
