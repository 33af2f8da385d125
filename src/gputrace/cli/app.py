"""The Typer application, with the options that every command has."""

from __future__ import annotations

import logging
from typing import Annotated

import typer

import gputrace

app = typer.Typer(
    name="gputrace",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"gputrace {gputrace.__version__}")
        raise typer.Exit


def _be_verbose(wanted: bool) -> None:
    if wanted:
        logging.getLogger("gputrace").setLevel(logging.DEBUG)


def _be_quiet(wanted: bool) -> None:
    if wanted:
        logging.getLogger("gputrace").setLevel(logging.ERROR)


# Commands take these too, so that they work on either side of the command's name.
Verbose = Annotated[
    bool, typer.Option("-v", "--verbose", callback=_be_verbose, help="Say what is being done.")
]
Quiet = Annotated[
    bool, typer.Option("-q", "--quiet", callback=_be_quiet, help="Print only results and errors.")
]


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Record or import any GPU trace, keep it as Parquet, and ask it anything in SQL.

    \b
    Example:
      gputrace record -o run.parquet -- ./saxpy
      gputrace ingest run.parquet
      gputrace summary run.gputrace
      gputrace sql run.gputrace "select short_name, sum(duration_ns) from kernels group by all"
    """
