"""What sample_traces/programs/stalls.cu does by construction."""

from support import ROOT

SOURCE = ROOT / "sample_traces/programs/stalls.cu"

# The stalls that each kernel's fault causes.
REASONS = {
    "scattered": {"long_scoreboard", "lg_throttle"},
    "conflicts": {"short_scoreboard", "mio_throttle"},
    "spill": {"long_scoreboard", "lg_throttle"},
    "divergent": {"barrier"},
}


def marked_lines(kernel):
    """The line of the kernel's fault, and that of its first use."""
    lines = enumerate(SOURCE.read_text().splitlines(), 1)
    return [number for number, text in lines if text.endswith(f"// {kernel}")]


def body_lines(kernel):
    lines = SOURCE.read_text().splitlines()
    first = next(n for n, text in enumerate(lines) if f"void {kernel}(" in text)
    return range(first + 1, lines.index("}", first) + 2)
