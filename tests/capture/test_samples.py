import pytest

from support import SAMPLES
from support.recordings import SAMPLE_CHECKS, Recording


@pytest.mark.parametrize("name", SAMPLE_CHECKS)
def test_a_sample_holds_what_its_program_does(name):
    SAMPLE_CHECKS[name](Recording.of_file(SAMPLES / f"{name}.parquet"))


@pytest.mark.parametrize("name", SAMPLE_CHECKS)
def test_a_sample_tells_nothing_of_its_machine(name):
    run = Recording.of_file(SAMPLES / f"{name}.parquet")
    assert [set(process) for process in run.processes] == [{"pid"}]
    assert "uuid" not in run("device")[0]["attributes"]
