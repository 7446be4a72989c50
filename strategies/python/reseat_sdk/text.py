"""Kubernetes' and Go's forms of text, and the host's errors as exceptions."""

import json
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

from componentize_py_types import Err
from wit_world.imports import survey, views
from wit_world.imports.types import Requirement

type Selector = str | list[Requirement]


class Unavailable(Exception):
    """A source could not be read in this cycle."""


def answer[T](ask: Callable[[], T], failure: type[Exception] = Unavailable) -> T:
    try:
        return ask()
    except Err as error:
        raise failure(error.value) from None


def decode(texts: Iterable[str | None]) -> list[Any]:
    return [json.loads(text or "null") for text in texts]


def decode_view(documents: views.Documents) -> list[Any]:
    distinct = decode(documents.distinct)
    return [distinct[at] for at in documents.positions]


def parse_selector(selector: Selector) -> list[Requirement]:
    """Reads one as kubectl does, such as `pool=blue,zone in (a,b)`."""
    if isinstance(selector, str):
        return answer(lambda: survey.parse_selector(selector), ValueError)
    return selector


def parse_quantity(text: str) -> float:
    """Reads one such as `250m` or `1Gi` into whole units."""
    return answer(lambda: views.parse_quantity(text), ValueError)


def parse_duration(text: str) -> timedelta:
    """Reads one such as `1h30m`."""
    nanoseconds = answer(lambda: survey.parse_duration(text), ValueError)
    return timedelta(microseconds=nanoseconds // 1000)
