"""Steps with and without annotations, the steady state, and inference engines."""

import polars as pl
import pytest

import gputrace
from gputrace.errors import UsageError
from support import SAMPLES, SHARED, cli
from support.timelines import MS, US, Program, rows
from support.traces import call, fact, kernel, make_run, span, write_raw

WAIT = 2 * MS  # the host's own work in each step
PERIOD = WAIT + 5 * US + 3 * MS + US  # that, the launch, three kernels, and the return of the wait


def loop(steps=10, start_up=500 * MS):
    program = Program()
    program.launch(20 * US, "initialise")
    program.work(start_up)
    for number in range(steps):
        program.work(WAIT)
        program.launch(MS, "first")
        program.work(0 if number else 40 * MS)  # a library loads
        program.launch(MS, "second")
        program.launch(MS, "third")
        program.synchronize()
    return program


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return loop().run(tmp_path_factory.mktemp("plain"))


def test_a_loop_with_no_annotation_has_steps(plain):
    steps = plain.report("steps")
    assert rows(steps, "found_by", "gpu_ops", "is_warmup") == [
        ("repetition", 3, number == 0) for number in range(10)
    ]
    assert set(rows(steps[1:-1], "duration_ns", "period_ns", "idle_ns")) == {
        (PERIOD, PERIOD, PERIOD - 3 * MS)
    }
    assert steps["idle_ns"][0] < 45 * MS, "start-up is not the first step's"
    assert plain.sql("select sum(busy_ns) from steps").item() == 30 * MS


def test_analyze_judges_the_steady_steps_unless_asked_for_the_whole_run(plain):
    steady, whole = plain.analyze(), plain.analyze(steady=False)
    assert steady["cost_ns"].sum() == 9 * (PERIOD - 3 * MS)
    assert steady["share_percent"].sum() == pytest.approx(100 * (1 - 3 * MS / PERIOD))
    assert steady["step_cost_ns"].to_list() == (steady["cost_ns"] // 9).to_list()
    assert whole["cost_ns"].sum() > 500 * MS and whole["step_cost_ns"].is_null().all()
    said = " ".join(cli("analyze", plain.path).stdout.split())
    assert said.startswith("A step takes 5.01ms, the median of 9 (found by repetition).")
    assert "Start-up took 544ms, with 1 warm-up step" in said
    assert cli("analyze", plain.path, "--whole-run").stdout.startswith("The run took")


def test_the_filter_steady_leaves_start_up_out_of_any_report(plain, tmp_path):
    kernels = plain.report("kernels", steady=True)
    assert sorted(rows(kernels, "name", "calls")) == [("first", 9), ("second", 9), ("third", 9)]
    with pytest.raises(UsageError, match="no steady steps"):
        loop(steps=1).run(tmp_path).report("kernels", steady=True)


@pytest.mark.parametrize("late_us", [0, 1500])
@pytest.mark.parametrize("others", [0, 1])
def test_steady_work_is_what_the_steady_steps_launched(late_us, others, tmp_path):
    """Start-up work may run in the midst of the steps, and another process has none."""
    first, late = 10 * MS, 10 * MS + late_us * US
    records = [call(US, 2 * US, 99), kernel(late, late + US, 99)]
    records[1] |= {"name": "start-up", "stream": 8}
    for number in range(8):
        at = first + number * MS
        records += [span("step", at, at + MS), call(at + US, at + 2 * US, number + 1)]
        records.append(kernel(at + 10 * US, at + 900 * US, number + 1))
    records += [kernel(US, 2 * US, name="other", process=2)] * others
    run = make_run(tmp_path, records)
    steady = run.sql("select count(*) from steps where not is_warmup").item()
    kernels = dict(rows(run.report("kernels", steady=True), "name", "calls"))
    assert steady >= 7
    assert kernels == {"work": steady} | ({"other": 1} if others else {})


@pytest.mark.parametrize(("paused", "warmup"), [({2}, 3), ({2, 7}, 0), ({7}, 0)])
def test_one_long_pause_in_the_first_steps_is_start_up(tmp_path, paused, warmup):
    program = Program()
    for number in range(12):
        program.work(600 * MS * (number in paused))
        for name in "abc":
            program.launch(MS, name)
        program.synchronize()
    run = program.run(tmp_path)
    assert run.report("steps")["is_warmup"].to_list() == [True] * warmup + [False] * (12 - warmup)
    if not warmup:
        mean = f"the mean is {3 + 50 * len(paused)}"
        assert mean in " ".join(cli("analyze", run.path).stdout.split())


def test_step_can_name_a_kernel(plain):
    steps = plain.report("steps", step="second")
    assert set(rows(steps, "found_by", "name")) == {("kernel", "second")}
    assert steps["gpu_ops"].to_list() == [3] * 9 + [2]
    assert set(steps["duration_ns"][1:-1]) == {PERIOD}
    with pytest.raises(UsageError, match="no range or kernel named 'fourth'"):
        plain.report("steps", step="fourth")


def test_a_host_that_runs_ahead_does_not_shorten_the_period(tmp_path):
    program = Program()
    for _ in range(8):
        for name in "abc":
            program.launch(MS, name)
    program.synchronize()
    steps = program.run(tmp_path).report("steps")
    assert set(rows(steps[1:-1], "duration_ns", "period_ns", "is_outlier")) == {
        (12 * US, 3 * MS, False)
    }


def test_the_time_between_two_recorded_windows_is_in_no_step(tmp_path):
    program, files = Program(), []
    for window in range(2):
        program.records = [fact("process", attributes={"pid": 7, "host": "node"})]
        for _ in range(6):
            program.work(WAIT)
            for name in "abc":
                program.launch(MS, name)
            program.synchronize()
        program.work(900 * MS)
        files.append(write_raw(tmp_path / f"window{window}.parquet", program.records))
    run = gputrace.open(files)
    steps = run.report("steps")
    assert len(steps) == 12 and steps["period_ns"].max() == PERIOD
    assert run.analyze()["cost_ns"].sum() <= 12 * (PERIOD - 3 * MS)


def test_ranges_that_repeat_are_steps_only_if_they_hold_the_loop(tmp_path):
    program = Program()
    for _ in range(8):
        program.work(50 * MS, "compile")
    for _ in range(8):
        program.work(MS, "load")
        for name in "abc":
            program.launch(10 * US, name)
    assert set(program.run(tmp_path).report("steps")["found_by"]) == {"repetition"}
    loads = [record for record in program.records if record.get("name") == "load"]
    program.records += [span("solve", r["start_ns"], r["end_ns"] + 12 * US) for r in loads]
    assert program.run(tmp_path).report("steps")["name"].to_list() == ["solve"] * 8


def test_waiting_at_both_edges_of_a_step_is_idle_time(tmp_path):
    program = Program()
    program.work(60 * MS, "prepare")
    program.launch(30 * MS)
    program.synchronize()
    program.work(10 * MS, "save")
    program.records.append(span("step", MS, program.now))
    run = program.run(tmp_path)
    idle = program.now - MS - 30 * MS
    assert run.report("steps")["idle_ns"].to_list() == [idle]
    causes = dict(rows(run.report("idle").filter(cause="host late"), "range", "idle_ns"))
    assert (causes["prepare"], causes["save"]) == (60 * MS, 10 * MS)
    assert run.report("idle-gaps")["idle_ns"].sum() == idle
    # The first millisecond after a wait is put down to the wait.
    assert rows(run.analyze(), "code", "cost_ns") == [("host_bound", idle - MS)]
    assert rows(run.report("breakdown"), "span_ns", "idle_ns") == [(30 * MS, 0)]


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("execute_context_2(6144)_generation_3(3)", ("mixed", 5, 6147)),
        ("execute_context_0(0)_generation_8(8)", ("decode", 8, 8)),
        ("execute_context_1(888_788544)_generation_0(0)", ("prefill", 1, 888)),
        (
            "execute_40_context_1(sq32sk32sqsq1024sqsk1024)_generation_2(sq8sk90sqsq32sqsk360)",
            ("mixed", 3, 40),
        ),
        ("step[EXTEND bs=2 toks=14721]", ("prefill", 2, 14721)),
        ("step[DECODE bs=64]", ("decode", 64, 64)),
        ("step[MIXED bs=2]", ("mixed", 2, None)),
        ("step[MIXED bs=3 c_sq=100 c_sk=100 g_sq=2 g_sk=50]", ("mixed", 3, 102)),
        ("[Executor] _forward_step 65: 1 ctx reqs, 0 gen reqs", ("prefill", 1, None)),
        ("[Executor] _forward_step: 0 ctx reqs, 4 gen reqs", ("decode", 4, 4)),
        ("[Executor] _forward_step 7: 1 ctx reqs, 512 ctx tokens, 3 gen reqs", ("mixed", 4, 515)),
    ],
)
def test_one_step_of_an_engine_is_known_by_its_name(tmp_path, name, told):
    program = Program()
    program.launch(MS)
    program.records += [span(name, MS, 2 * MS), span("ProfilerStep#1", 1, 3 * MS)]
    assert rows(program.run(tmp_path).report("steps"), "phase", "batch_size", "tokens") == [told]


def test_serving_groups_steps_by_phase_and_batch_size(tmp_path):
    program = Program()
    for name, length in [("step[EXTEND bs=1 toks=900]", 9), *[("step[DECODE bs=4]", 1)] * 3] * 2:
        begin = program.now
        program.launch(length * MS - 5 * US, "sm90_xmma_gemm_bf16")
        program.launch(MS - US, "flash_fwd_kernel")
        program.synchronize()
        program.records.append(span(name, begin, program.now))
        program.work(300 * US)
    run = program.run(tmp_path)
    columns = "phase batch_size steps median_ns tokens_per_second gap_ns products_ns attention_ns"
    assert rows(run.report("serving"), *columns.split()) == [
        ("prefill", 1, 2, 10 * MS, 90_000, 300 * US, 9 * MS - 5 * US, MS - US),
        ("decode", 4, 6, 2 * MS, 2000, 300 * US, MS - 5 * US, MS - US),
    ]
    assert not run.report("steps").select(pl.col("is_warmup", "is_outlier")).to_numpy().any()


@pytest.mark.parametrize(
    "source",
    [
        SAMPLES / "zoo.parquet",
        SAMPLES / "nights/stall.parquet",
        *(SHARED / f"traces/recorded/train_{name}.json.gz" for name in ("clean_a", "pageable")),
        *(
            SHARED / f"traces/public/kineto/{name}.json.gz"
            for name in ("old-resnet50", "cuda-graph-rtx5080", "six-steps-a100", "graphs-a100")
        ),
    ],
    ids=lambda path: path.name,
)
def test_removing_the_annotations_leaves_the_same_steps(source, tmp_path):
    if not source.exists():
        pytest.skip("needs ../shared")
    run = gputrace.open(source)
    before = run.report("steps")
    records = pl.read_parquet(run.export("raw", tmp_path / "all.parquet"))
    is_step = pl.col("name").is_in(before["name"].implode()).fill_null(False)
    records.filter(~is_step).write_parquet(tmp_path / "bare.parquet")
    after = gputrace.open(tmp_path / "bare.parquet").report("steps")
    assert set(before["found_by"]) == {"annotation"} and set(after["found_by"]) == {"repetition"}
    assert after["kernels"].to_list() == before["kernels"].to_list()
    assert after["period_ns"].median() == pytest.approx(before["period_ns"].median(), rel=0.02)


def test_a_run_with_no_loop_is_compared_with_the_whole_of_one_that_has(plain, tmp_path):
    changes = loop(steps=1).run(tmp_path).diff(plain).filter(name="third")
    assert rows(changes, "before_ns", "after_ns") == [(MS, 10 * MS)]
