"""The agent's PC sampling, against tests/capture/fake/pc_sampling.c. Each plan is per launch."""

from collections import Counter

import pytest

import gputrace
from gputrace.capture.counters.groups import Counters
from gputrace.errors import UsageError
from support import cli

SAMPLING = Counters(pc_sampling=True)
PLAN = "plan _Z4slowv 16 1 long_scoreboard 7 plan _Z4slowv 16 1 selected 2 plan fast 32 1 barrier 3"


def totals(run):
    found = Counter()
    for row in run("pc_sample"):
        found[row["name"], row["offset"], row["reason"]] += row["samples"]
    return found


def planned(slow, fast):
    counts = {
        ("_Z4slowv", 16, "long_scoreboard"): 7 * slow,
        ("_Z4slowv", 16, "selected"): 2 * slow,
        ("fast", 32, "barrier"): 3 * fast,
    }
    return +Counter(counts)


def count_of(run, code):
    return sum(row["count"] for row in run("diagnostic", name=code))


def test_every_sample_and_kernel_arrives_once(sanitized, record):
    script = f"init {PLAN} threads run _Z4slowv 5 tick-until saved:tick run fast 4 join period"
    run = record(sanitized, script, counters=SAMPLING)
    assert totals(run) == planned(5, 4)
    assert len(run("pc_sample", device=0, file=None, line=None)) == 3
    assert (len(run("kernel", name="_Z4slowv")), len(run("kernel", name="fast"))) == (5, 4)
    assert run.diagnostics == {"pc_no_lines"}
    assert run.stdout == ["16"]


def test_more_instructions_than_one_read_holds_and_modules_that_come_and_go(
    sanitized, record, tmp_path
):
    (module := tmp_path / "module").write_bytes(b"short")
    script = (
        f"init module {module} 1 plan big 0 9000 barrier 1 run big 3 unload "
        f"module {module} 2 plan big 0 10 selected 5 run big 2"
    )
    run = record(sanitized, script, counters=SAMPLING)
    assert totals(run) == {("big", 16 * n, "barrier"): 3 for n in range(9000)} | {
        ("big", 16 * n, "selected"): 10 for n in range(10)
    }


def test_a_context_that_ends_is_read_first_and_the_next_is_sampled(sanitized, record):
    run = record(sanitized, f"init {PLAN} run _Z4slowv 2 destroy run fast 3", counters=SAMPLING)
    assert totals(run) == planned(2, 3)
    assert len(run("overhead", name="PC sampling start-up")) == 2


def test_a_range_is_sampled_and_cupti_leaves_afterwards(sanitized, record):
    script = f"init {PLAN} run fast 2 push hot run _Z4slowv 3 pop until detached run fast 2"
    run = record(sanitized, script, counters=SAMPLING, capture_range="nvtx:hot", once=True)
    assert totals(run) == planned(3, 0)
    assert run.count("kernel", "name") == {"_Z4slowv": 3}


@pytest.mark.parametrize("before", ["", "graph"])
def test_sampling_ends_among_launching_threads(before, sanitized, record):
    script = (
        f"init {before} {PLAN} threads push hot run fast 3 pop until saved:barrier sleep 200 join"
    )
    run = record(sanitized, script, counters=SAMPLING, capture_range="nvtx:hot", once=True)
    assert totals(run) == planned(0, 3)
    told = run.diagnostics - {"ranges_before_recording"}  # a thread may have been in one
    assert told == {"pc_no_lines", *(["stayed_attached"] if before else [])}


def test_a_long_call_puts_the_end_of_sampling_off_and_holds_up_no_other_thread(fake, record):
    script = (
        f"init {PLAN} push hot run fast 3 open-call pop ticks 300 longest-tick release-call "
        "until detached"
    )
    options = {"counters": SAMPLING, "capture_range": "nvtx:hot", "once": True, "patience": 0.5}
    run = record(fake, script, **options)
    assert (totals(run), run.diagnostics) == (planned(0, 3), {"pc_no_lines"})
    assert float(run.stdout[0]) < 0.5  # seconds; the wait for that call has a limit of 1


def test_kernels_that_ran_before_the_recording_are_sampled_in_it(fake, record):
    script = f"init {PLAN} run fast 2 push hot run fast 3 pop"
    options = {"counters": SAMPLING, "capture_range": "nvtx:hot"}
    assert totals(record(fake, script, **options)) == planned(0, 3)
    run = record(fake, script, variables={"FAKE_MODULES_ARE_TOLD": 1}, **options)
    assert (totals(run), count_of(run, "pc_samples_lost")) == ({}, 9)


def test_without_the_option_sampling_is_never_enabled(fake, record):
    run = record(fake, f"init {PLAN} run fast 2 period", variables={"FAKE_SAMPLING_ERROR": 35})
    assert (run.stdout, run("pc_sample", "learning", "overhead", "diagnostic")) == (["0"], [])


def test_the_filter_takes_demangled_names_and_says_if_it_matched_nothing(fake, record):
    script = f"init {PLAN} run _Z4slowv 2 run fast 1"
    run = record(fake, script, counters=Counters(kernels="^slow[(]", pc_sampling=True))
    assert (totals(run), len(run("kernel"))) == (planned(2, 0), 3)
    run = record(fake, script, counters=Counters(kernels="other", pc_sampling=True))
    assert count_of(run, "pc_samples_lost") == 2 * 9 + 3


def test_dropped_samples_are_counted(fake, record):
    run = record(fake, "init launch 6", counters=SAMPLING, variables={"FAKE_DROPPED": 11})
    assert count_of(run, "pc_samples_dropped") == 66


def test_a_full_buffer_ends_sampling_but_not_tracing(fake, record):
    script = "init launch 1 until saved:shortv launch 4"
    run = record(fake, script, counters=SAMPLING, variables={"FAKE_BUFFER_FILLS": 1})
    assert (count_of(run, "pc_samples_lost"), len(run("kernel"))) == (1, 5)


@pytest.mark.parametrize(
    ("script", "missing"),
    [
        ("launch 2 launch-nothing launch-nothing graph graph", 2),
        ("begin-capture launch-nothing end-capture graph launch 1", 0),
        ("launch-nothing end-capture graph", 0),  # the capture began before the recording
    ],
)
def test_a_launch_with_no_kernel_is_told_unless_it_was_captured(script, missing, fake, record):
    run = record(fake, f"init {script}", counters=SAMPLING)
    assert count_of(run, "kernels_unrecorded") == missing


def test_sampling_begins_before_a_capture(fake, record):
    assert record(fake, "init begin-capture period", counters=SAMPLING).stdout == ["16"]


def test_blackwell_keeps_its_own_period(fake, record):
    variables = {"FAKE_COMPUTE_MAJOR": 10}
    run = record(fake, f"init {PLAN} run fast 1 period", counters=SAMPLING, variables=variables)
    assert (run.stdout, totals(run)) == (["0"], planned(0, 1))


def test_a_hang_is_still_found_while_a_read_is_blocked(fake, record):
    options = {"counters": SAMPLING, "hang_timeout": 0.2, "patience": 0.1}
    variables = {"FAKE_FORCED_FLUSH_WORKS": 1}
    run = record(
        fake, "init launch 1 hang free", status=143, kill=True, variables=variables, **options
    )
    assert {"hang", "pc_samples_lost"} <= run.diagnostics
    assert len(run("kernel")) == 2


def test_the_step_that_bears_the_start_up_is_warm_up(fake, record, tmp_path):
    step = "push step run a 1 run b 1 sync sleep 5 pop "
    run = record(fake, "init " + step * 6, counters=SAMPLING, variables={"FAKE_ENABLING_MS": 1})
    (slowed,), (start_up,) = run("learning"), run("overhead")
    assert slowed["start_ns"] <= start_up["start_ns"] < start_up["end_ns"] <= slowed["end_ns"]
    steps = gputrace.open(tmp_path / "run.parquet").sql("select is_warmup from steps order by step")
    assert (steps["is_warmup"][0], steps["is_warmup"][-1]) == (True, False)


def test_profiles_after_cuda_is_in_use(python):
    done = python("""
        cupti = ctypes.CDLL(os.environ["GPUTRACE_LIBCUPTI"])
        name = b"_Z4slowv"
        cupti.fake_plan_samples(name, 16, b"barrier", 7)
        launch("_Z4slowv")
        for times in (2, 3):
            with gputrace.profile(pc_sampling=True, kernels="slow") as run:
                for _ in range(times):
                    launch("_Z4slowv")
            assert not cuda.fake_has_tool()
            print(*run.report("stalls").select("name", "samples", "estimated_ns").row(0))
        assert "waits for other warps" in str(run)
    """, COLUMNS=200)  # fmt: skip
    assert done.stdout.splitlines() == ["slow() 14 2000", "slow() 21 3000"]


def test_a_profile_is_refused_before_its_block(python):
    done = python("""
        print(refusal(gputrace.profile(pc_sampling=True).__enter__))
        assert not cuda.fake_has_tool()
    """, FAKE_SAMPLING_ERROR=35)  # fmt: skip
    assert "PC samples cannot be read" in done.stdout
    assert "Run as root" in done.stdout


@pytest.mark.parametrize(
    ("version", "options", "variables", "said"),
    [
        ("13.0", "", {"FAKE_SAMPLING_ERROR": 35}, "NVreg_RestrictProfilingToAdminUsers=0"),
        ("13.0", "", {"FAKE_READ_ERROR": 35}, "NVreg_RestrictProfilingToAdminUsers=0"),
        ("13.0", "", {"FAKE_SAMPLING_ERROR": 27}, "from Turing on"),
        ("13.0", "", {"FAKE_COMPUTE_MAJOR": 6}, "compute capability 6"),
        ("13.0", "", {"FAKE_NO_REASONS": 1}, "a newer libcupti"),
        ("13.0", "", {"FAKE_ATTRIBUTE_ERROR": 7}, "no other profiler"),
        ("12.0", "", {}, "CUPTI 12.4 and later"),
        ("13.0", "--kernels (", {}, "regular expression"),
        ("13.0", "--counters memory", {}, "Record twice"),
    ],
)
def test_refusals_come_before_the_program(version, options, variables, said, build_fake, tmp_path):
    fake = build_fake(version)
    command = ["record", "--pc-sampling", *options.split(), "--", *fake.command("say started")]
    done = cli(*command, cwd=tmp_path, env=fake.environment(**variables), status=2)
    assert said in " ".join(done.stderr.split())
    assert (done.stdout, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"sample": True}, "cannot share a run"),
        ({"launches": 3}, "belong to no launch"),
        ({"agent": "cupti-python"}, "has no pc-sampling"),
    ],
)
def test_options_that_do_not_go_with_it(options, said):
    with pytest.raises(UsageError, match=said):
        gputrace.record(["true"], pc_sampling=True, dry_run=True, **options)
