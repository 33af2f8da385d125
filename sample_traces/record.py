"""Record the samples again, on a machine with a GPU, nvcc and PyTorch.

Usage: python sample_traces/record.py FOLDER [NAME...]
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from gputrace.capture.counters.groups import Counters
from gputrace.capture.record.recorder import record
from gputrace.capture.settings import Settings
from gputrace.formats.raw_file import write_raw

PROGRAMS = Path(__file__).parent / "programs"
_SAMPLING = Counters(pc_sampling=True)
SAMPLES = {
    "saxpy": ("saxpy.cu", Settings(syncs=True)),
    "zoo": ("zoo.cu", Settings(syncs=True)),
    "everything": ("everything.cu", Settings(syncs=True)),
    "hang": ("hang.cu", Settings(hang_timeout=1)),
    "stalls": ("stalls.cu plain 20", Settings(counters=_SAMPLING)),
    "pytorch_step": ("pytorch_step.py", Settings(syncs=True, capture_range="cuda", once=True)),
    "pytorch_lines": ("pytorch_lines.py", Settings(operators=True, capture_range="cuda")),
    "pytorch_stalls": ("pytorch_lines.py", Settings(counters=_SAMPLING, capture_range="cuda")),
    "pytorch_graph": ("pytorch_graph.py", Settings(capture_range="cuda")),
}


def without_machine(recording, sample):
    """Copy a recording, less the host's name, its paths and its GPU's serial number."""
    table = pq.read_table(recording)
    attributes = [
        text and json.dumps({k: v for k, v in json.loads(text).items() if k not in _PRIVATE})
        for text in table["attributes"].to_pylist()
    ]
    names = [
        neutral_path(f"{name}/").rstrip("/") if kind == "library_folder" else name
        for kind, name in zip(table["kind"].to_pylist(), table["name"].to_pylist(), strict=True)
    ]
    files = [file and neutral_path(file) for file in table["file"].to_pylist()]
    for name, values in (("attributes", attributes), ("name", names), ("file", files)):
        column = pa.array(values, pa.string())
        table = table.set_column(table.column_names.index(name), name, column)
    write_raw([table], sample)


def neutral_path(path):
    """A program's is relative to the repository, where reports find its text."""
    for folder, neutral in _FOLDERS.items():
        if found := re.match(f".*/{folder}/", path):
            return neutral + path[found.end() :]
    return path


_PRIVATE = ("host", "command", "job", "uuid")
_FOLDERS = {
    "sample_traces/programs": "sample_traces/programs/",
    "benchmarks/findings": "benchmarks/findings/",
    "(site|dist)-packages": "/python/site-packages/",
    r"lib/python3\.\d+": "/python/lib/",
}


def record_sample(name, scratch):
    """Gives the recording."""
    recording = Path(scratch, f"{name}.parquet")
    if name == "saxpy_counters":  # it profiles itself
        program = PROGRAMS.absolute() / f"{name}.py"
        subprocess.run([sys.executable, program], cwd=scratch, check=True)
        return recording
    line, settings = SAMPLES[name]
    file, *arguments = line.split()
    command = [sys.executable, str(PROGRAMS / file)]
    if file.endswith(".cu"):
        command = [f"{scratch}/{name}"]
        nvcc = ["nvcc", "-O2", "-lineinfo", "-arch=native"]
        subprocess.run([*nvcc, PROGRAMS / file, "-o", *command], check=True)
    record([*command, *arguments], recording, settings, kill=bool(settings.hang_timeout))
    return recording


def main(folder, *names):
    with tempfile.TemporaryDirectory() as scratch:
        for name in names or [*SAMPLES, "saxpy_counters"]:
            without_machine(record_sample(name, scratch), Path(folder, f"{name}.parquet"))


if __name__ == "__main__":
    main(*sys.argv[1:])
