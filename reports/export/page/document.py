"""Fill the template: one file with its style, scripts, data and chart library inside."""

from __future__ import annotations

import base64
import gzip
import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import jinja2
import msgspec
from markupsafe import Markup

from gputrace import units
from gputrace.reports.export.page.history import added
from gputrace.text import printable

SIGNATURE = b'<!doctype html>\n<html lang="en" data-generator="gputrace">'

_ASSETS = Path(__file__).with_name("assets")
_SCRIPTS = (
    "format", "tables", "timeline_layout", "timeline_paint", "timeline", "charts", "main",
)  # fmt: skip


def render(content: dict[str, Any], data: dict[str, Any], most_characters: int) -> bytes:
    """`content` is for the template, which escapes it; `data` is for the scripts."""

    def as_text(value: Any) -> Any:
        if isinstance(value, Markup) or not isinstance(value, str):
            return value
        return printable(value[:most_characters]) + "…" * (len(value) > most_characters)

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_ASSETS),
        autoescape=True,
        finalize=as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (units.duration, units.size, units.percent, units.counted, added)
    environment.filters.update({each.__name__: each for each in filters})
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    library = _chart_library() if data["charts"] else {}
    page = environment.get_template("page.html").render(
        **content,
        version=metadata.version("gputrace"),
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=_hash(script.encode()),
        library=library,
        data=_packed(msgspec.json.encode(data)),
    )
    return page.encode()


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


@cache
def _chart_library() -> dict[str, Markup]:
    """plotly.js and its licence, from the `plotly` package, which is never imported."""
    package = metadata.distribution("plotly")
    source = Path(str(package.locate_file("plotly/package_data/plotly.min.js"))).read_bytes()
    licence = package.read_text("licenses/LICENSE.txt") or package.read_text("LICENSE.txt") or ""
    banner = source.partition(b"*/")[0].decode().replace("/**", "").replace("* ", "").strip()
    notice = Markup.escape(f"{banner}\n\n{licence}")
    return {"packed": _packed(source), "hash": _hash(source), "notice": notice}


def _packed(content: bytes) -> Markup:
    """Base 64 has no character that could end its element."""
    return Markup(base64.b64encode(gzip.compress(content, 6, mtime=0)).decode())


def _hash(script: bytes) -> Markup:
    """The page's security policy lets only these scripts run."""
    return Markup(f"'sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}'")
