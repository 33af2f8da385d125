"""`report stalls`, and the finding that reads the same samples."""

import random
import re
from collections import Counter

import pytest
from pytest import approx

import gputrace
from support import SAMPLES, cli
from support.capture.planted_stalls import REASONS, marked_lines
from support.stalls import launches, sampled_run, samples
from support.traces import as_frame, fact, kernel, make_run

FIRST_USE = "out[id] = value * value;  // <b>first use</b>"


def finding(run):
    rows = run.analyze().filter(code="stalled_kernels").to_dicts()
    return rows[0] if rows else None


def test_each_line_and_reason_gets_its_part_of_its_kernel(tmp_path):
    rows = make_run(tmp_path, sampled_run(tmp_path)).report("stalls")
    shown = ("short_name", "line", "reason", "samples", "share_percent", "estimated_ns", "text")
    assert rows.select(shown).rows() == [
        ("gather", 4, "long_scoreboard", 750, 75, 6_000_000, FIRST_USE),
        ("gather", 3, "long_scoreboard", 150, 15, 1_200_000, "float value = table[index[id]];"),
        ("vendor", None, "math_pipe_throttle", 120, 60, 1_200_000, None),
        ("gather", 4, "selected", 100, 10, 800_000, FIRST_USE),
        ("vendor", None, "a_later_reason", 80, 40, 800_000, None),
    ]
    assert rows["name"][0] == "gather(float const*, int const*, float*)"
    assert (rows["meaning"][0], rows["meaning"][-1]) == ("waits for global or local memory", None)
    assert rows["note"].to_list() == [None, None, (flag := "build with -lineinfo"), None, flag]


def test_each_device_shares_out_its_own_time(tmp_path):
    chance, records, expected = random.Random(20), [], Counter()
    for process, device, name in [(p, d, n) for p in (1, 2) for d in (0, 1) for n in "abc"]:
        place, ns = {"process": process, "device": device}, chance.randrange(10**6, 10**7)
        counts = {line: chance.randrange(1, 999) for line in chance.sample(range(1, 6), 3)}
        records.append(kernel(10, 10 + ns, name=name, stream=ord(name), **place))
        for line, count in counts.items():
            records.append(samples(name, "wait", count, "a.cu", line, **place))
            expected[name, line] += ns * count / sum(counts.values())
    rows = (
        make_run(tmp_path, records).report("stalls").select("name", "line", "estimated_ns").rows()
    )
    assert {(name, line): ns for name, line, ns in rows} == approx(expected, abs=1)


def test_filters_choose_the_kernels_and_their_time(tmp_path):
    run = make_run(tmp_path, [*sampled_run(tmp_path), samples("device_function", "wait", 9)])
    rows = run.report("stalls", to="1ms").select("short_name", "share_percent", "estimated_ns")
    assert rows.rows() == [
        ("gather", 75, 2_250_000),
        ("gather", 15, 450_000),
        ("gather", 10, 300_000),
        ("device_function", 100, None),
    ]


def test_only_source_files_are_read(tmp_path):
    (tmp_path / "secret.txt").write_text("secret\n")
    (tmp_path / "short.cu").write_text("one line\n")
    places = [
        ("secret.txt", 1),
        ("short.cu", 2),
        ("short.cu", -1),
        ("gone.cu", 1),
        ("it's\0.cu", 1),
    ]
    records = [samples("work", "wait", 1, tmp_path / name, line) for name, line in places]
    assert make_run(tmp_path, records).report("stalls")["text"].to_list() == [None] * 5


def test_the_command_tells_of_first_uses_and_of_dropped_samples(tmp_path):
    dropped = fact("diagnostic", name="pc_samples_dropped", count=1234)
    as_frame([*sampled_run(tmp_path), dropped]).write_parquet(tmp_path / "run.parquet")
    said = " ".join(cli("report", "stalls", tmp_path / "run.parquet").stderr.split())
    assert "first use of a value" in said
    assert "[pc_samples_dropped: 1,234]" in said


def test_a_table_shows_a_folder_only_where_file_names_are_alike(tmp_path):
    files = ["/one/alike.cu", "/two/alike.cu", "/three/own.cu"]
    records = [samples("work", "wait", 9 - n, file, 1) for n, file in enumerate(files)]
    as_frame(records).write_parquet(tmp_path / "run.parquet")
    rows = cli("report", "stalls", tmp_path / "run.parquet").stdout.splitlines()[1:]
    assert [row.split()[1] for row in rows] == [*files[:2], "own.cu"]


def test_samples_come_through_a_raw_export(tmp_path):
    run = make_run(tmp_path, sampled_run(tmp_path))
    again = gputrace.open(run.export("raw", tmp_path / "again.parquet"))
    assert again.report("stalls").equals(run.report("stalls"))


def test_analyze_names_the_limit_its_line_and_a_remedy(tmp_path):
    found = finding(make_run(tmp_path, sampled_run(tmp_path)))
    assert found["evidence"] == (
        "gather (8ms) is limited by memory latency: 90 % of its samples, most at gather.cu:4. "
        "vendor (2ms) is limited by a busy pipe: 60 % of its samples, on no known line."
    )
    assert (found["location"], found["cost_ns"]) == (f"{tmp_path}/gather.cu:4 gather", None)
    assert all(part in found["remedy"] for part in ("neighbouring", "narrower type", "-lineinfo"))


@pytest.mark.parametrize(
    ("reason", "stalled", "running", "ns", "local_bytes", "cause"),
    [
        ("barrier", 100, 200, 10**6, 0, "barriers"),
        ("lg_throttle", 900, 100, 10**6, 64, "global or local memory"),
        ("mio_throttle", 900, 100, 10**6, 64, "shared memory"),
        ("barrier", 99, 201, 10**6, 0, None),  # it mostly runs
        ("barrier", 90, 9, 10**6, 0, None),  # too few samples
        ("barrier", 900, 100, 10**4, 0, None),  # too little time
    ],
)
def test_when_a_kernel_is_named(reason, stalled, running, ns, local_bytes, cause, tmp_path):
    records = launches([("work", ns), ("other", 10**6)], local_bytes=local_bytes)
    records += [samples("work", reason, stalled), samples("work", "selected", running)]
    found = finding(make_run(tmp_path, records))
    assert f"limited by {cause}" in found["evidence"] if cause else found is None


@pytest.mark.parametrize("line", [None, 7])
def test_a_librarys_kernel_is_named_only_if_it_was_built_with_lines(line, tmp_path):
    name = "nvjet_sm90_tst_128x256_64x4_2x1_v_bz_coopA_NTN"
    records = [*launches([(name, 10**6)]), samples(name, "barrier", 900, line and "a.cu", line)]
    run = make_run(tmp_path, records)
    assert run.report("stalls")["note"].item() == (None if line else "a library's kernel")
    assert (finding(run) is None) == (line is None)


def test_a_kernel_that_is_only_named_after_a_library_is_the_users(tmp_path):
    theirs = [
        "gemv2T_kernel_val<int>",
        "regular_fft<64u>",
        "ncclDevKernel_AllReduce",
        "at::native::f",
    ]
    own = ["my_cublas_free_gemm", "nccl_like_reduce", "boxmma", "format::native::k"]
    records = [samples(name, "wait", 1) for name in (*theirs, *own)]
    rows = make_run(tmp_path, records).report("stalls")
    assert sorted(rows.filter(note="build with -lineinfo")["name"]) == sorted(own)


def test_the_planted_faults_of_a_real_recording():
    run = gputrace.open(SAMPLES / "stalls.parquet")
    worst = (
        run.report("stalls")
        .unique("short_name", keep="first")
        .rows_by_key("short_name", named=True)
    )
    assert worst.keys() == REASONS.keys()
    for name, [row] in worst.items():
        assert row["line"] in marked_lines(name) and row["reason"] in REASONS[name]
        assert row["share_percent"] > 80
    limits = dict(re.findall(r"(\w+) \(.+?\) is limited by (.+?):", finding(run)["evidence"]))
    assert limits == {
        "scattered": "memory latency",
        "conflicts": "shared memory or special math",
        "spill": "global or local memory",
        "divergent": "barriers",
    }


def test_a_real_training_loop_is_blamed_on_its_host_and_not_on_its_libraries():
    run = gputrace.open(SAMPLES / "pytorch_stalls.parquet")
    assert set(run.report("stalls")["note"]) == {"a library's kernel"}
    assert run.analyze()["location"][0].endswith(" tokenize")
    assert finding(run) is None
