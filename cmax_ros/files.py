"""Read the files that users write: bounded, strict, and with one message that names the cause.

YAML 1.2's rules are added to PyYAML, since ruamel.yaml is too slow to refuse a large file quickly.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from math import radians
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictBool, ValidationError

from cmax_ros.errors import InputError, UnknownNameError

MAX_BYTES = 4_000_000
MAX_VALUES = 300_000  # in one YAML file, with every alias expanded
MAX_DEPTH = 40

_noted: ContextVar[set[Path] | None] = ContextVar("noted", default=None)
_DECIMAL = r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?"
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _unquote_number(value: Any) -> Any:
    if isinstance(value, str):
        text = value.strip().replace("\N{MINUS SIGN}", "-")
        return float(text) if re.fullmatch(_DECIMAL, text, re.I) else value
    return value


def _unquote_flag(value: Any) -> Any:
    return _BOOLEANS.get(str(value).strip().lower(), value)


# Takes 3 and "3", but not true.
Number = Annotated[float, Field(strict=True, allow_inf_nan=False), BeforeValidator(_unquote_number)]
Positive = Annotated[Number, Field(gt=0)]
Flag = Annotated[StrictBool, BeforeValidator(_unquote_flag)]
Model = TypeVar("Model", bound=BaseModel)


class TooLargeError(InputError):
    """An input whose `size` is past `limit`. Reading stops there, so it may be larger still."""

    def __init__(self, message: str, size: float, limit: float) -> None:
        super().__init__(message)
        self.size = size
        self.limit = limit


class Strict(BaseModel):
    """Base of every file's schema. Declare floats as `Number` or `Positive`, booleans as `Flag`."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )


def read_text(path: Path | str, limit: int = MAX_BYTES) -> str:
    """Return the text of a UTF-8 file of at most `limit` bytes, or raise InputError."""
    require_file(Path(path), limit)
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def noting_files() -> Iterator[set[Path]]:
    """Yield a set that gathers every file which is read or looked up in the block."""
    noted: set[Path] = set()
    token = _noted.set(noted)
    try:
        yield noted
    finally:
        _noted.reset(token)


def note_file(path: Path) -> Path:
    """Add `path` to what `noting_files` is gathering, if anything, and return it."""
    if (noted := _noted.get()) is not None:
        noted.add(path.resolve())
    return path


def require_file(path: Path, limit: int) -> None:
    """Raise InputError for anything but a regular file of at most `limit` bytes."""
    try:
        size = path.stat().st_size
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if not path.is_file():
        raise InputError(f"{path} is not a file")
    note_file(path)
    if size > limit:
        message = f"{path} is too large: {size / 1e6:.1f} MB, limit {limit / 1e6:g} MB"
        raise TooLargeError(message, size, limit)


def require_count(count: int, limit: int, what: str, source: Path | str) -> None:
    """Raise TooLargeError if `source` holds more than `limit` of `what`."""
    if count > limit:
        raise TooLargeError(f"{source} has too many {what}; the limit is {limit:,}", count, limit)


@contextmanager
def about(source: Path | str) -> Iterator[None]:
    """Open the message of any InputError in the block with `source`. The error keeps its data."""
    try:
        yield
    except InputError as error:
        error.args = (f"{source}: {error}",)
        raise


def read_yaml(path: Path | str, longest: Mapping[str, int] | None = None) -> dict[str, Any]:
    """Return the mapping that a YAML file holds, or raise InputError.

    `longest` gives, by key, the most entries that a list may have.
    """
    text = read_text(path)
    try:
        _check_extent(text, longest or {}, path)
        documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
    except yaml.MarkedYAMLError as error:
        raise InputError(f"{path}, {_locate(error, text)}") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # as for `!!bool 7`
        raise InputError(f"{path}: {str(error).splitlines()[0]}") from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise InputError(f"{path} must hold one YAML document of 'key: value' lines")
    return documents[0]


def parse(model: type[Model], data: Any, source: Path | str) -> Model:
    """Return `data` as a `model`, or raise InputError with a message that `source` opens."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key also leaves one missing; the misspelling is the cause.
        first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise InputError(f"{source}: {_explain(model, first)}") from None


def unknown(what: str, name: object, choices: Iterable[object]) -> UnknownNameError:
    """Return the error for a name that is not among `choices`."""
    return UnknownNameError(what, name, choices)


def _locate(error: yaml.MarkedYAMLError, text: str) -> str:
    """Quote the line and the one before, escaped, so that an invisible character shows."""
    line = error.problem_mark.line if error.problem_mark else 0
    near = "\n".join(text.splitlines()[max(line - 1, 0) : line + 1])
    hint = "; indent with spaces, not tabs" if re.search(r"^ *\t", near, re.M) else ""
    hint += "; retype the no-break space" if "\N{NO-BREAK SPACE}" in near else ""
    if slot := re.search(r"\{.*: ([\w.-]+\[\d+\])", near):
        hint += f'; put "{slot[1]}" in quotes'
    return f"line {line + 1}: {error.problem}{hint}, near {near!r:.160}"


def _explain(model: type[BaseModel], error: Mapping[str, Any]) -> str:
    steps = error["loc"]
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    key = key.removeprefix(".")
    if error["type"] == "extra_forbidden":
        return str(unknown("key", key, _keys(model, steps[:-1])))
    if error["type"] == "missing":
        return f"{key} is missing"
    if error["type"] in ("too_short", "too_long"):
        context = error["ctx"]
        bound = "least" if "min_length" in context else "most"
        length = context.get("min_length", context.get("max_length"))
        return f"{key} takes at {bound} {length} values, not {len(error['input'])}"
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}".removeprefix(": ")
    problem = error["msg"].removeprefix("Input ")
    if error["type"] == "model_type":
        problem = f"should hold the keys {', '.join(_keys(model, steps))}"
    return f"{key} {problem[0].lower()}{problem[1:]}; got {error['input']!r:.60}".lstrip()


def _keys(model: type[BaseModel], steps: Iterable[Any]) -> list[str]:
    """Return the keys of the schema that `steps` lead to."""
    for step in steps:
        if step in model.model_fields:
            types: list[Any] = [model.model_fields[step].annotation]
            for each in types:
                types.extend(get_args(each))
                if hasattr(each, "model_fields"):
                    model = each
    return [field.alias or name for name, field in model.model_fields.items()]


def _check_extent(text: str, longest: Mapping[str, int], path: Path | str) -> None:
    """Refuse deep nesting, long lists and runaway aliases from the events, before building."""
    total = 0
    word = ""  # the last scalar, which is the key of a list that follows
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int, str]] = []  # anchor, values before it, key
    entries = [0]  # so far, of the stream and each opened collection
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, before, _ = opened.pop()
            sizes[anchor] = total - before
            entries.pop()
        elif opened:
            entries[-1] += 1
            if (key := opened[-1][2]) in longest:
                require_count(entries[-1], longest[key], key, path)
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total, word))
            entries.append(0)
            sizes[event.anchor] = MAX_VALUES  # an alias inside its own anchor never ends
        word = event.value if isinstance(event, yaml.ScalarEvent) else ""
        total += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if total > MAX_VALUES:
            message = f"{path}: it expands to more than {MAX_VALUES:,} values"
            raise TooLargeError(message, total, MAX_VALUES)
        if len(opened) > MAX_DEPTH:
            message = f"{path}: it nests more than {MAX_DEPTH} levels deep"
            raise TooLargeError(message, len(opened), MAX_DEPTH)


class _Loader(yaml.CSafeLoader):
    """Reads numbers as YAML 1.2 does (1e-3 is one, 1:30 is not, 010 is ten); keys are unique."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"duplicate key '{key.value}'", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_TAG = "tag:yaml.org,2002:"
_Loader.yaml_implicit_resolvers = {
    first: [each for each in resolvers if each[0] in (_TAG + "null", _TAG + "merge")]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
for _kind, _pattern in {
    "bool": r"true|false|yes|no",
    "int": r"[-+]?[0-9]+",
    "float": rf"{_DECIMAL}|[-+]?\.inf|\.nan",
}.items():
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(f"(?:{_pattern})$", re.I), None)
_Loader.add_constructor(_TAG + "int", lambda _, node: int(str(node.value)))
# ROS's launch files and xacro read these two tags in limit files.
_Loader.add_constructor("!degrees", lambda _, node: radians(float(str(node.value))))
_Loader.add_constructor("!radians", lambda _, node: float(str(node.value)))
