"""The user's settings, as the variables that SQL files read."""

from __future__ import annotations

import json

import duckdb

from gputrace.errors import UsageError
from gputrace.reports.engine.config import Config
from gputrace.reports.engine.filters import name_pattern
from gputrace.sql.quoting import literal


def config_variables(config: Config, checker: duckdb.DuckDBPyConnection) -> dict[str, str | None]:
    def any_of(patterns: list[str], setting: str) -> str | None:
        for pattern in patterns:
            try:
                checker.execute(f"select regexp_matches('', {literal(pattern)})")
            except duckdb.Error as error:
                cause = f"`{setting}` has a bad regular expression, {pattern!r}"
                remedy = "Use RE2's syntax, in which `.*` is any text."
                raise UsageError(cause, remedy, config.path) from error
        return "|".join(f"(?:{pattern})" for pattern in patterns) or None

    variables = {
        f"class_{name}": any_of(patterns, f"classes.{name}")
        for name, patterns in config.classes.items()
    }
    if config.step is not None:
        variables["step_pattern"] = name_pattern(config.step)
    if rules := [
        (name, any_of(patterns, f"categories.{name}"))
        for name, patterns in config.categories.items()
    ]:
        variables["categories"] = json.dumps(rules)
    return variables
