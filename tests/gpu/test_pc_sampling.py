"""PC sampling on a real GPU: planted faults beside `ncu`, Triton, streams, graphs, late starts."""

import csv
import subprocess
import sys
from collections import Counter, defaultdict
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import pytest
from pytest import approx

from support import cli
from support.capture.planted_stalls import REASONS, SOURCE, marked_lines
from support.capture.recordings import Recording
from support.tools import tool

ROUNDS = 20
SAMPLED = Path(__file__).parent / "programs/sampled.py"
HARMLESS = {"pc_no_lines", "pc_samples_internal", "pc_samples_dropped", "stayed_attached"}
# The source page names a column for its metric, or by a label.
NCU_LABELS = {
    "stall_long_sb": "long_scoreboard", "stall_lg": "lg_throttle", "stall_barrier": "barrier",
    "stall_short_sb": "short_scoreboard", "stall_mio": "mio_throttle",
}  # fmt: skip

pytestmark = pytest.mark.usefixtures("counters_to_itself")
needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="needs PyTorch with Triton")


@pytest.fixture
def sample(tmp_path, cuda_program):
    def record(mode, options="", rounds=ROUNDS, flags=("-lineinfo",)):
        output, program = tmp_path / "run.parquet", cuda_program("stalls", *flags)
        cli("record", "--pc-sampling", "-o", output, *options.split(), "--", program, mode, rounds)
        return Recording.of_file(output)

    return record


@pytest.fixture
def ncu_stalls(tmp_path, cuda_program):
    """Each kernel's samples by line and reason, from the source page."""
    ncu, report = tool("ncu"), tmp_path / "stalls.ncu-rep"
    collect = ["--section", "SourceCounters", "--import-source", "yes", "--clock-control", "none"]
    program = [cuda_program("stalls", "-lineinfo"), "plain", "1"]
    subprocess.run([ncu, *collect, "-o", report, *program], check=True)
    page = [ncu, "--import", report, "--page", "source", "--print-source", "cuda,sass", "--csv"]
    found, kernel, reasons = defaultdict(Counter), None, {}
    for row in filter(None, csv.reader(subprocess.check_output(page, text=True).splitlines())):
        if row[0] in ("Function Name", "Kernel Name"):
            kernel = row[1].partition("(")[0]
        elif row[0] == "Line No":
            names = (name.replace("smsp__pcsamp_warps_issue_stalled_", "stall_") for name in row)
            reasons = {
                place: NCU_LABELS.get(name, name.removeprefix("stall_"))
                for place, name in enumerate(names)
                if name.startswith("stall_") and "issued" not in name.lower()
            }
        elif row[0].isdigit():
            for place, reason in reasons.items():
                if (count := row[place].replace(",", "")).isdigit():
                    found[kernel][int(row[0]), reason] += int(count)
    return found


def stalls(run, kernel):
    found = Counter()
    for row in run("pc_sample", name=kernel):
        found[row["line"], row["reason"]] += row["samples"]
    return found


def planted_share(found, kernel):
    planted = (found[line, reason] for line in marked_lines(kernel) for reason in REASONS[kernel])
    return sum(planted) / found.total()


def check_fault(run, kernel):
    found = stalls(run, kernel)
    assert found.total() >= 1000
    [((line, reason), _)] = found.most_common(1)
    assert (line in marked_lines(kernel), reason in REASONS[kernel]) == (True, True), found
    assert {row["file"] for row in run("pc_sample", name=kernel, line=line)} == {
        str(SOURCE.resolve())
    }


def check_nothing_is_lost(run):
    assert not run.diagnostics - HARMLESS, run("diagnostic")
    assert all(0 < kernel["start_ns"] < kernel["end_ns"] for kernel in run("kernel"))
    dropped = sum(row["count"] for row in run("diagnostic", name="pc_samples_dropped"))
    assert 100 * dropped <= sum(row["samples"] for row in run("pc_sample"))


@pytest.mark.parametrize("mode", ["plain", "streams", "graph", "reset"])
def test_each_fault_has_its_line_and_reason_and_no_kernel_is_lost(mode, sample):
    run = sample(mode)
    check_nothing_is_lost(run)
    assert run.count("kernel", "name") == dict.fromkeys(REASONS, ROUNDS)
    for kernel in REASONS:
        check_fault(run, kernel)


def test_the_source_page_of_ncu_agrees(sample, ncu_stalls):
    run = sample("plain")
    for kernel in REASONS:
        ours, theirs = stalls(run, kernel), ncu_stalls[kernel]
        assert theirs, f"ncu gave stalls of {list(ncu_stalls)}"
        [(worst, _)] = ours.most_common(1)
        assert theirs[worst] >= 0.8 * max(theirs.values()), (ours, theirs)
        assert planted_share(ours, kernel) == approx(planted_share(theirs, kernel), abs=0.15)


def test_streams_still_overlap(sample):
    kernels = sample("streams")("kernel")
    assert sum(b["start_ns"] < a["end_ns"] for a, b in pairwise(kernels)) >= ROUNDS


def test_a_long_run_loses_nothing_and_its_samples_grow_with_it(sample):
    short, long = (sample("plain", rounds=rounds) for rounds in (ROUNDS, 25 * ROUNDS))
    check_nothing_is_lost(long)
    assert long.count("kernel", "name") == dict.fromkeys(REASONS, 25 * ROUNDS)
    for kernel in REASONS:
        assert stalls(long, kernel).total() == approx(25 * stalls(short, kernel).total(), rel=0.3)


def test_start_up_is_within_its_window(sample):
    run = sample("plain")
    (window,) = run("learning")
    later = [call for call in run("api") if call["start_ns"] > window["end_ns"]]
    assert len(later) > ROUNDS
    assert max(call["end_ns"] - call["start_ns"] for call in later) < 200_000_000


@pytest.mark.parametrize("trigger", [f"launches:41-{40 + 4 * ROUNDS}", "nvtx:late", "cuda"])
def test_a_start_in_the_midst_of_the_program(trigger, sample):
    run = sample("marked", f"--capture-range {trigger}", rounds=10 + ROUNDS)
    check_nothing_is_lost(run)
    assert run.count("kernel", "name") == dict.fromkeys(REASONS, ROUNDS)
    for kernel in REASONS:
        check_fault(run, kernel)


def test_modules_that_are_loaded_with_the_context(sample, monkeypatch):
    monkeypatch.setenv("CUDA_MODULE_LOADING", "EAGER")
    run = sample("plain")
    for kernel in REASONS:
        check_fault(run, kernel)


@pytest.fixture
def windows(tmp_path):
    """The first two windows of a program that goes on launching."""

    def record(*command):
        cli("record", "--pc-sampling", "--duration", "1s", "--every", "2s", *command, cwd=tmp_path)
        runs = [Recording.of_file(path) for path in sorted(tmp_path.glob("run.*.parquet"))]
        assert len(runs) >= 2
        return runs[:2]

    return record


@pytest.mark.parametrize("mode", ["plain", "graph"])
def test_each_window_is_sampled(mode, windows, cuda_program):
    first, second = windows(cuda_program("stalls", "-lineinfo"), mode, 280)
    for run in (first, second):
        check_nothing_is_lost(run)
        for kernel in REASONS:
            if mode == "graph" and run is second:  # CUPTI does not tell of its module again
                [((_, reason), _)] = stalls(run, kernel).most_common(1)
                assert reason in REASONS[kernel]
            else:
                check_fault(run, kernel)


def test_windows_among_launching_threads_end_and_tell_of_losses(windows, cuda_program):
    first, second = windows(cuda_program("script"), "threads", "sleep", 3800, "join")
    check_nothing_is_lost(first)
    assert first("pc_sample") and second("kernel")
    assert second("pc_sample") or "pc_samples_lost" in second.diagnostics


def test_the_filter_and_a_build_without_lines(sample):
    run = sample("plain", "--kernels ^divergent$", flags=())
    assert set(run.count("pc_sample", "name", "line")) == {("divergent", None)}
    assert stalls(run, "divergent").most_common(1)[0][0] == (None, "barrier")
    assert (len(run("kernel")), "pc_no_lines" in run.diagnostics) == (4 * ROUNDS, True)


def check_triton(run):
    check_nothing_is_lost(run)
    assert len(run("kernel", name="gather")) == 20
    lines = enumerate(SAMPLED.read_text().splitlines(), 1)
    marked = [number for number, text in lines if text.endswith("# gather")]
    [((line, reason), _)] = stalls(run, "gather").most_common(1)
    assert (line in marked, reason in REASONS["scattered"]) == (True, True), (line, reason)
    assert {Path(row["file"]).name for row in run("pc_sample", name="gather", line=line)} == {
        SAMPLED.name
    }


@needs_triton
def test_a_triton_kernel_has_its_python_lines(tmp_path):
    output = tmp_path / "run.parquet"
    cli("record", "--pc-sampling", "-o", output, "--", sys.executable, SAMPLED, "plain")
    check_triton(Recording.of_file(output))


@needs_triton
@pytest.mark.parametrize("case", ["compiled-before", "compiled-inside"])
def test_profiles_after_cuda_is_in_use(case, tmp_path):
    command = [sys.executable, "-X", "faulthandler", SAMPLED, case]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=180)
    first, second = (Recording.of_file(tmp_path / f"{n}.parquet") for n in ("first", "second"))
    check_triton(first)
    check_triton(second)
    assert len(first.count("pc_sample", "name")) > 1
    assert set(second.count("pc_sample", "name")) == {"gather"}
