"""`profile` and its companions, inside PyTorch on a real GPU."""

import csv
import json
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from statistics import mean

import pytest
from pytest import approx

from support import SAMPLES, cli
from support.capture.profiles import check_saxpy_counters, counter_values, flops
from support.capture.recordings import Recording, check_saxpy, check_whole

PROFILES = Path(__file__).parent / "programs/profiles.py"
SAXPY = SAMPLES / "programs/saxpy_counters.py"

pytestmark = pytest.mark.skipif(not find_spec("torch"), reason="needs PyTorch")
needs_cupti_python = pytest.mark.skipif(not find_spec("cupti"), reason="needs cupti-python")


@pytest.fixture
def python(tmp_path):
    def run(*arguments, under=()):
        command = [*under, sys.executable, "-X", "faulthandler", *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def read(tmp_path):
    return lambda name: Recording.of_file(tmp_path / f"{name}.parquet")


def check_work(run, times=1):
    check_whole(run)
    assert run.launches() == {"cudaLaunchKernel": 3 * times, "cudaMemcpyAsync": times}
    assert run.payloads("step") == [("int64", str(step)) for step in range(3)] * times
    assert run.payloads("done") == [("json", '{"steps": 3}')] * times
    assert len(run("range_start", name="torch's own")) == 3 * times


@pytest.mark.parametrize(
    ("function", "agent"),
    [("native", "native"), pytest.param("python", "cupti-python", marks=needs_cupti_python)],
)
def test_profiles_after_cuda_is_in_use(function, agent, python, read):
    python(PROFILES, function)
    for number in range(3):
        run = read(f"{agent}.{number}")
        check_work(run)
        assert not run.diagnostics, [row["message"] for row in run("diagnostic")]
        assert run.count("sync", "type") == {"stream": 1}  # the copy's
        assert not run("api", domain="driver", name="cuCtxSynchronize")
    assert read(f"{agent}.raw").count("api", "domain", "name")["profiler", "cuCtxSynchronize"] == 1
    benchmark = read(f"{agent}.bench")
    assert (len(benchmark("kernel")), len(benchmark("range_start"))) == (20, 20)
    assert not benchmark("sync")


@needs_cupti_python
def test_both_agents_keep_up_with_training_and_agree(python, read):
    print(json.loads(python(PROFILES, "train")))
    ours, theirs = read("native.train"), read("cupti-python.train")
    assert not ours.diagnostics | theirs.diagnostics
    assert len(ours("kernel")) > 20_000
    fields = ("name", "grid_x", "block_x", "registers", "static_shared_bytes")
    assert ours.count("kernel", *fields) == theirs.count("kernel", *fields)
    assert ours.count("api", "name", "domain") == theirs.count("api", "name", "domain")
    assert ours.launches() == theirs.launches()


@needs_cupti_python
def test_profiles_among_busy_threads(python, read):
    python(PROFILES, "crowded")
    for agent in ("native", "cupti-python"):
        run = read(f"{agent}.crowded")
        assert len(run("kernel")) > 10 and "dropped_records" not in run.diagnostics


def test_an_external_profile_starts_and_stops_record(tmp_path, read):
    command = (sys.executable, PROFILES, "external")
    cli("record", "--capture-range", "cuda", "--", *command, cwd=tmp_path)
    check_work(read("run"))


@needs_cupti_python
def test_record_with_cupti_python(tmp_path, read):
    cli("record", "--agent", "cupti-python", sys.executable, PROFILES, "work", cwd=tmp_path)
    run = read("run")
    check_whole(run)
    assert run.launches() == {"cudaLaunchKernel": 4, "cudaMemcpyAsync": 1}
    assert run.count("range_start", "name") == {"step": 3, "torch's own": 3}


def test_saxpy_has_its_flops_and_bytes_as_ncu_says(python, read, counters_to_itself):
    python(SAXPY)
    ours = check_saxpy_counters(read("saxpy_counters"))
    if not shutil.which("ncu"):
        pytest.skip("needs ncu to compare with")
    # ncu measures only if it hears both the start of the profile and the region.
    ncu = ["ncu", "--csv", "--clock-control=none", "--cache-control=none", "--print-units=base"]
    ncu += ["--profile-from-start=off", "--nvtx", "--nvtx-include=saxpy/"]
    printed = python(SAXPY, "--external", under=[*ncu, f"--metrics={','.join(ours)}"])
    print(printed)
    rows = csv.DictReader(line for line in printed.splitlines() if line.startswith('"'))
    theirs = {row["Metric Name"]: float(row["Metric Value"].replace(",", "")) for row in rows}
    assert flops(ours) == flops(theirs)
    for name in ("dram__bytes_read.sum", "dram__bytes_write.sum"):
        assert ours[name] == approx(theirs[name], rel=0.03)


def test_groups_filters_graphs_and_a_refusal(python, read, counters_to_itself):
    assert "Try dram__bytes_read.sum" in python(PROFILES, "counters")
    check_whole(read("plain"))
    run = read("groups")
    assert all(0 < kernel["start_ns"] < kernel["end_ns"] for kernel in run("kernel"))
    assert [k["correlation_id"] for k in run("kernel")] == sorted(
        run.count("kernel", "correlation_id")
    )
    product, doubles, _ = (counter_values(run, kernel) for kernel in run("kernel"))
    tensor_flops = product["sm__ops_path_tensor_src_bf16_dst_fp32.sum"]
    assert tensor_flops == approx(2 * 2048**3, rel=0.1), str(product)
    assert flops(doubles, "d") == 2 << 20

    run = read("some")
    assert all(0 < kernel["start_ns"] < kernel["end_ns"] for kernel in run("kernel"))
    measured = [counter_values(run, kernel) for kernel in run("kernel")]
    assert [flops(v) if v else None for v in measured] == [
        None,
        2 << 20,
        None,
        1 << 20,
        *[None] * 4,
    ]

    run = read("graph")
    assert {"kernel_replay", "unmeasured_launches"} <= run.diagnostics
    assert flops(counter_values(run, run("kernel")[-1])) == 1 << 20


def test_threads_keep_their_own_counters(python, read, counters_to_itself):
    python(PROFILES, "threads")
    run = read("threads")
    sizes = {row["thread"]: [] for row in run("range_start")}
    for kernel in run("kernel"):
        (call,) = run("api", correlation_id=kernel["correlation_id"])
        sizes[call["thread"]].append(flops(counter_values(run, kernel)) / 2)
    for thread, found in sizes.items():
        assert found == [
            int(r["payload"]) for r in run("range_start", thread=thread) for _ in "abc"
        ]
    assert len(run("kernel")) == 12


def has_hardware_counters(run):
    return any(not row["name"].startswith("nvml.") for row in run("counter"))


def test_counters_that_are_busy_are_refused(python, counters_to_itself):
    printed = python(PROFILES, "busy")
    assert "Another tool holds" in printed and "ran\n" not in printed


@pytest.mark.parametrize("options", ["", "counters='flops_sp'", "agent='cupti-python'"])
def test_a_profile_may_begin_before_cuda(options, python, read, counters_to_itself):
    if "cupti" in options and not find_spec("cupti"):
        pytest.skip("needs cupti-python")
    work = "torch.ones(64, device='cuda')"
    python("-c", f"import gputrace, torch\nwith gputrace.profile('a.parquet', {options}): {work}")
    run = read("a")
    assert (run.launches(), len(run("device"))) == ({"cudaLaunchKernel": 1}, 1)
    assert has_hardware_counters(run) == ("counters" in options)


def test_record_counters(cuda_program, tmp_path, read, counters_to_itself):
    cli("record", "--counters", "flops_sp,memory", "--", cuda_program("saxpy"), cwd=tmp_path)
    run = read("run")
    assert run.diagnostics == {"kernel_replay"}
    assert [flops(counter_values(run, kernel)) for kernel in run("kernel")] == [2 << 20] * 10
    assert len(run("copy")) == 3


def test_samples_follow_the_timeline(python, cuda_program, tmp_path, read, counters_to_itself):
    cli("record", "--sample", "--", cuda_program("saxpy"), cwd=tmp_path)
    check_saxpy(read("run"))
    assert has_hardware_counters(read("run"))
    python(PROFILES, "sample")
    run = read("sampled")
    check_whole(run)
    reads = run("counter", name="dram__read_throughput.avg.pct_of_peak_sustained_elapsed")
    levels = []
    for start, end in zip(run("range_start"), run("range_end"), strict=True):
        inside = [r for r in reads if start["start_ns"] < r["start_ns"] < end["start_ns"] - 10**6]
        assert len(inside) == approx((end["start_ns"] - start["start_ns"]) / 1e6, abs=4)
        levels.append(mean(row["value"] for row in inside))
    assert levels[1] < 10 < min(levels[0], levels[2])
