"""Recorded stacks against Python's own, on each interpreter and under the sanitizers."""

import json
import os
import sys
import sysconfig

import pytest

from gputrace.capture.settings import Settings
from gputrace.errors import UsageError
from support.capture.recorded_stacks import RecordedStacks


def check_launches(recording):
    recorded = {kernel["name"]: recording.stack_of(kernel) for kernel in recording("kernel")}
    assert recorded.keys() == recording.expected.keys() and len(recorded) > 1500
    assert [name for name in recorded if recorded[name] != recording.expected[name]] == []
    assert not recording.diagnostics
    assert "must not be recorded" not in str(recording.rows)


def test_stacks_equal_pythons_own(run, asan, interpreter):
    check_launches(run(asan, "everything.py", python=interpreter))


def test_threads_do_not_race(run, tsan):
    check_launches(run(tsan, "everything.py"))


@pytest.mark.parametrize("how", ["return", "exit"])
def test_a_program_ends_while_its_threads_launch(run, asan, interpreter, how):
    recording = run(asan, "exiting.py", how, python=interpreter)
    [first] = recording("kernel", name="first")
    assert recording.stack_of(first) == recording.expected["first"]
    sites = {
        recording.site(kernel).get("stack_id") for kernel in recording("kernel", name="daemon")
    }
    stacks = [recording.stack(stack_id) for stack_id in sites - {None}]
    assert {sum(frame[0] == "forever" for frame in stack) for stack in stacks} == {401}


def test_samples_fall_where_the_time_goes_and_not_on_the_next_launch(run, fake):
    recording = run(fake, "busy.py")
    innermost = [recording.stack(row["stack_id"])[-1][0] for row in recording("host_sample")]
    assert innermost.count("prepare") > 0.6 * len(innermost)


def test_modules_graphs_backward_collections_and_samples(run, asan, interpreter):
    recording = run(asan, "model.py", python=interpreter)
    assert not recording.diagnostics
    paths = ["Model", "blocks", "blocks.0", "blocks.0.qkv"]

    modules = {kernel["name"]: recording.module_of(kernel) for kernel in recording("kernel")}
    named = [*paths, *(f"layer{number}" for number in range(20))]
    assert [modules[name] for name in named] == named
    assert (modules["parent"], modules["outside"]) == ("Model", None)
    [details] = (json.loads(row["attributes"]) for row in recording("module", name=paths[-1]))
    assert details == {"class": "Layer", "model": "Model"}

    nodes = recording("kernel", name="node")
    assert [recording.module_of(node) for node in nodes] == paths
    assert [recording.stack_of(n) for n in nodes] == [
        recording.expected[f"node of {path}"] for path in paths
    ]

    for name in ("backward 1", "backward 2"):
        [kernel] = recording("kernel", name=name)
        assert recording.site(kernel)["type"] == "backward"
        assert recording.stack_of(kernel)[:-1] == recording.expected[name]

    last = recording("range", type="python", domain="gc", name="garbage collection")[-1]
    assert last["payload"] == "1" and kernel["start_ns"] < last["start_ns"] < last["end_ns"]

    sampled = [recording.stack(sample["stack_id"]) for sample in recording("host_sample")]
    assert ["<module>", "tokenize_slowly"] in [[frame[0] for frame in s[:2]] for s in sampled]
    assert {sample["thread"] for sample in recording("host_sample")} == {last["thread"]}


def test_a_capture_is_seen_before_the_capture_range(run, fake):
    recording = run(fake, "late.py", capture_range="cuda")
    [kernel] = recording("kernel")
    assert recording.stack_of(kernel) == recording.expected["node"]
    assert "graph_before_recording" not in recording.diagnostics


def test_what_a_sandbox_or_a_deep_stack_leaves_out_is_said(run, fake):
    recording = run(fake, "sandboxed.py")
    for kernel in recording("kernel"):
        assert recording.stack_of(kernel) == recording.expected[kernel["name"]][-512:]
    assert len(recording("kernel")) == 3 and not recording("host_sample")
    sandbox, depth = (row["message"] for row in recording("diagnostic", name="stacks_incomplete"))
    assert "process_vm_readv" in sandbox and "512 frames" in depth


def test_none_records_nothing_of_python(run, fake):
    recording = run(fake, "exiting.py", "return", stacks="none")
    assert recording("kernel")
    assert not recording("frame", "call_site", "host_sample", "range", "library_folder")


def test_a_free_threaded_interpreter_gets_a_diagnostic(run, fake, free_threaded):
    recording = run(fake, "exiting.py", "return", python=free_threaded)
    assert "unknown_interpreter" in recording.diagnostics
    assert recording("kernel", name="first") and not recording("frame", "call_site")


def test_a_program_without_python_has_no_stacks_and_no_complaint(record, fake):
    recording = record(fake, "init launch 2")
    assert not recording("frame", "call_site", "diagnostic")


def test_each_profile_holds_its_frames_and_the_graphs_captured_in_earlier_ones(python, tmp_path):
    python("""
        import threading
        cupti, node = ctypes.CDLL(os.environ["GPUTRACE_LIBCUPTI"]), ctypes.c_uint64
        def capture():
            cupti.fake_make_node(node(1), node(0))
            cupti.fake_make_node(node(2), node(1))
        def profile(name, first, replayed):
            with gputrace.profile(f"{name}.parquet"):
                first()
                cupti.fake_replay_node(node(replayed))
                cuda.fake_synchronize()
        thread = threading.Thread(target=profile, args=["first", capture, 2])
        thread.start(), thread.join()
        profile("second", launch, 2)
        profile("third", launch, 3)
    """)
    first, second, third = (
        RecordedStacks.of_file(tmp_path / f"{name}.parquet")
        for name in ("first", "second", "third")
    )
    for recording, function in ((first, "capture"), (second, "capture"), (third, "profile")):
        assert recording.stack_of(recording("kernel", name="node")[0])[-1][0] == function
        assert recording.stack_of(recording("api")[-1])[-1][0] == "profile"
        assert ("graph_before_recording" in recording.diagnostics) == (recording is third)
        folders = {row["name"] for row in recording("library_folder")}
        assert {os.path.dirname(os.__file__), sysconfig.get_path("purelib")} <= folders
        assert sys.prefix not in folders


@pytest.mark.parametrize("options", [{"stacks": "all"}, {"stacks": "none", "operators": True}])
def test_bad_options_are_refused(options):
    with pytest.raises(UsageError, match="--stacks"):
        Settings(**options)


def test_a_call_with_the_id_of_one_before_cupti_left_has_its_stack(fake, record):
    once = "push hot launch 1 pop until detached "
    run = record(fake, f"init {once * 3}", capture_range="nvtx:hot", stacks="native", patience=0.1)
    assert len(run("call_site")) == len(run("kernel")) == 3
