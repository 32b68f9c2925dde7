"""Changing settings by `section.key=value`."""

import difflib
import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin

from sceneseg.core.errors import SceneSegError

# No number may be negative. Whole numbers start from 1, and fractions from 0, but for these.
_FROM_ZERO = {"seed", "follow_ups", "validate_last", "most_prompts", "replay"}
_ABOVE_ZERO = {"minutes", "contrastive_scale", "voxel", "scale", "elastic_passes", "clip"}
_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", NoneType: "none"}


def assign(sections: Mapping[str, Any], assignments: Iterable[str]) -> dict[str, Any]:
    """`sections`, which are frozen dataclasses, with the assignments made in order."""
    sections = dict(sections)
    kinds = {f"{name}.{field.name}": field.type for name, section in sections.items() for field in fields(section)}
    for assignment in assignments:
        name, equals, text = (part.strip() for part in assignment.partition("="))
        if name not in kinds:
            close = [key for key in kinds if key.endswith(f".{name}")] or difflib.get_close_matches(name, kinds, 1)
            advice = f"Did you mean {close[0]}?" if close else f"The sections are {', '.join(sections)}."
            raise SceneSegError(f"--set: {name!r} is not a setting of this run. {advice}")
        section, key = name.split(".")
        try:
            value = _convert(_parse(text, kinds[name]) if equals else ..., kinds[name], key)
        except ValueError as error:
            raise SceneSegError(f"--set: {name} takes {_describe(kinds[name], key)}, not {text!r}.") from error
        sections[section] = replace(sections[section], **{key: value})
    return sections


def _parse(text: str, kind: Any) -> Any:
    if kind in (str, str | None) or get_origin(kind) is Literal:
        return text
    text = text.lower().replace("none", "null").replace("(", "[").replace(")", "]")
    if get_origin(kind) is tuple and not text.startswith("["):
        text = f"[{text}]"
    try:
        return json.loads(text)
    except ValueError:
        return float(text)  # such as ".5", which JSON lacks


def _convert(value: Any, kind: Any, key: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if value is None else _convert(value, arguments[0], key)
    if origin is tuple and isinstance(value, list) and value:
        parts = arguments[:1] * len(value) if arguments[-1] is ... else arguments
        return tuple(_convert(item, part, key) for item, part in zip(value, parts, strict=True))
    if (origin is Literal and value in arguments) or (kind in (bool, str) and type(value) is kind):
        return value
    is_number = type(value) in {int: (int,), float: (int, float)}.get(kind, ())
    if is_number and 0 <= value < math.inf and (value or _may_be_zero(kind, key)):
        return kind(value)
    raise ValueError(value)


def _may_be_zero(kind: Any, key: str) -> bool:
    return key in _FROM_ZERO if kind is int else key not in _ABOVE_ZERO


def _describe(kind: Any, key: str) -> str:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Literal:
        return f"one of {', '.join(arguments)}"
    if origin is UnionType:
        return " or ".join(_describe(part, key) for part in arguments)
    if origin is tuple:
        return f"[{', '.join('...' if part is ... else _describe(part, key) for part in arguments)}]"
    return _WORDS[kind] + ((" from 0" if _may_be_zero(kind, key) else " above 0") if kind in (int, float) else "")
