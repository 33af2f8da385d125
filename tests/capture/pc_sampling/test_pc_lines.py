"""Lines from real cubins and the real libcupti. The samples are the stand-in's."""

import random
import re
import subprocess
from pathlib import Path

import pytest

import gputrace
from gputrace.capture import libraries
from gputrace.capture.counters.groups import Counters
from gputrace.capture.pc_sampling import lookup, samples
from gputrace.capture.record.recorder import injection
from gputrace.capture.settings import Settings
from support.capture.planted_stalls import REASONS, SOURCE, body_lines, marked_lines
from support.tools import tool

SAMPLING = Counters(pc_sampling=True)

pytestmark = pytest.mark.skipif(not libraries.cupti_folders(), reason="needs NVIDIA's libcupti")


def load(source, cubin, *flags):
    """Compiles it, and gives the stand-in's words to load it."""
    command = [tool("nvcc"), "-cubin", "-arch=sm_90", *flags, source.name, "-o", cubin]
    subprocess.run(command, cwd=source.parent, check=True)
    crc = lookup.crc_of(lookup.load(samples.libcupti_candidates(None)), cubin.read_bytes())
    return f"module {cubin} {crc}"


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cubins")
    return {
        "lines": load(SOURCE, folder / "lines", "-lineinfo"),
        "bare": load(SOURCE, folder / "bare"),
    }


@pytest.fixture(scope="module")
def sizes(modules):
    """How many instructions each kernel has."""
    command = [tool("readelf"), "--symbols", "--wide", modules["lines"].split()[1]]
    listed = subprocess.run(command, capture_output=True, text=True).stdout
    found = re.findall(r"(\d+) FUNC .* (\w+)$", listed, re.MULTILINE)
    return {name: int(size) // 16 for size, name in found}


@pytest.fixture
def work(sizes):
    """One sample on each instruction."""
    return " ".join(f"plan {name} 0 {sizes[name]} selected 1 run {name} 1" for name in REASONS)


@pytest.fixture(autouse=True)
def real_libcupti(monkeypatch):
    candidates = samples.libcupti_candidates()
    monkeypatch.setattr(samples, "libcupti_candidates", lambda _: candidates)


def lines_of(run):
    return {(row["name"], row["offset"]): row["line"] for row in run("pc_sample") if row["line"]}


def check_lines(run):
    assert {row["file"] for row in run("pc_sample") if row["line"]} == {str(SOURCE.resolve())}
    for kernel in REASONS:
        own = {line for (name, _), line in lines_of(run).items() if name == kernel}
        assert set(marked_lines(kernel)) <= own <= set(body_lines(kernel))


def test_lines_are_those_of_the_kernel_and_no_binary_is_kept(
    modules, work, sizes, sanitized, record
):
    run = record(sanitized, f"init {modules['lines']} {work}", counters=SAMPLING)
    check_lines(run)
    assert (len(run("pc_sample")), run.diagnostics) == (sum(sizes.values()), set())
    assert not any("debug_line" in str(row) for row in run.rows)


def test_local_memory_is_read_from_the_module(modules, work, fake, record):
    run = record(fake, f"init {modules['lines']} {work}", counters=SAMPLING)
    expected = dict.fromkeys(REASONS, 0) | {"spill": 512 * 4}
    assert dict(set(run.count("pc_sample", "name", "local_bytes"))) == expected


def test_lines_agree_with_nvdisasm(modules, work, fake, record):
    command = [tool("nvdisasm"), "--print-line-info", "--print-code", modules["lines"].split()[1]]
    expected, function, line = {}, None, None
    for text in subprocess.check_output(command, text=True).splitlines():
        if found := re.fullmatch(r"\.text\.(\w+):", text):
            function = found[1]
        elif found := re.search(r"//## File .*, line (\d+)", text):
            line = int(found[1])
        elif (found := re.match(r"\s+/\*([0-9a-f]{4})\*/", text)) and "NOP" not in text:
            expected[function, int(found[1], 16)] = line
    found = lines_of(record(fake, f"init {modules['lines']} {work}", counters=SAMPLING))
    assert len(expected) > 100
    assert {instruction: found.get(instruction) for instruction in expected} == expected


def test_a_module_without_lines_takes_none_from_its_namesake(modules, work, sizes, fake, record):
    script = f"init {modules['lines']} {modules['bare']} {work}"
    run = record(fake, script, counters=SAMPLING)
    assert (len(run("pc_sample")), lines_of(run)) == (sum(sizes.values()), {})
    assert [row["count"] for row in run("diagnostic", name="pc_no_lines")] == [4]


def test_namesakes_in_two_modules_each_have_their_own_lines(modules, sizes, fake, record, tmp_path):
    (moved := tmp_path / "moved.cu").write_text("\n" * 100 + SOURCE.read_text())
    plan = f"plan spill 0 {sizes['spill']} selected 1"
    script = f"init {modules['lines']} {plan} {load(moved, tmp_path / 'moved', '-lineinfo')} {plan}"
    run = record(fake, f"{script} run spill 1", counters=SAMPLING)
    first, second = (
        {row["offset"]: row["line"] for row in run("pc_sample", file=str(file.resolve()))}
        for file in (SOURCE, moved)
    )
    assert len(first) == sizes["spill"]
    assert second == {offset: line + 100 for offset, line in first.items()}


def test_a_module_that_was_loaded_before_cupti_came(modules, work, fake, record):
    check_lines(record(fake, f"{modules['lines']} init {work}", counters=SAMPLING))


def test_a_spool_has_each_module_with_lines_once_and_is_a_source(
    modules, work, fake, use, tmp_path
):
    use(fake)
    (folder := tmp_path / "run.spool").mkdir()
    script = f"init {modules['bare']} {modules['lines']} {modules['lines']} {work}"
    variables = injection("program", Settings(counters=SAMPLING), folder)
    subprocess.run(fake.command(script), env=fake.environment(**variables), check=True)
    (spool,) = folder.iterdir()
    assert spool.read_bytes().count(b"\x7fELF") == 1
    found = gputrace.open(folder).sql("select line from pc_samples where name = 'spill'")
    assert set(marked_lines("spill")) <= set(found["line"])


def test_samples_outlive_a_missing_libcupti(modules, work, sizes, fake, record, monkeypatch):
    monkeypatch.setattr(samples, "libcupti_candidates", lambda _: [])
    run = record(fake, f"init {modules['lines']} {work}", counters=SAMPLING)
    (told,) = run("diagnostic")
    assert (told["name"], len(run("pc_sample"))) == ("pc_lines_unresolved", sum(sizes.values()))
    assert "install nvidia-cuda-cupti" in told["message"]


@pytest.mark.parametrize("seed", range(3))
def test_samples_outlive_a_damaged_module(modules, work, sizes, seed, fake, record, tmp_path):
    chance, cubin = random.Random(seed), bytearray(Path(modules["lines"].split()[1]).read_bytes())
    for _ in range(10 ** (seed + 1)):
        cubin[chance.randrange(len(cubin))] = chance.randrange(256)
    (damaged := tmp_path / "damaged").write_bytes(cubin)
    crc = lookup.crc_of(lookup.load(samples.libcupti_candidates(None)), bytes(cubin))
    run = record(fake, f"init module {damaged} {crc} {work}", counters=SAMPLING)
    assert sum(row["samples"] for row in run("pc_sample")) == sum(sizes.values())
