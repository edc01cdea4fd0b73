"""From a YAML file and KEY VALUE pairs, as people type them, to settings of the right types."""

from __future__ import annotations

import ast
import contextlib
import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from yacs.config import CfgNode

from ..budget.costs import RATIOS, Costs
from ..errors import InputError
from ..formats.documents import read_text

_PACKAGE = Path(__file__).resolve().parent.parent
# A wheel carries the configs inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"
_MAX_BASES = 16
RATIO_KEY, LIST_KEY = "BAOD.COST.RATIO", "BAOD.COST.LIST"
_PRICES_OF_IMAGES = {f"BAOD.COST.{name.upper()}": getattr(Costs(), name) for name in ("box", "tag", "each_box", "base")}

# A key, its value, and where it was set.
Setting = tuple[str, Any, object]


def find_config(name: str, relative_to: Path = Path()) -> Path:
    for path in (relative_to / Path(name).expanduser(), SHIPPED / name.removeprefix("configs/")):
        if path.is_file():
            return path
    shipped = ", ".join(sorted(str(path.relative_to(SHIPPED)) for path in SHIPPED.rglob("*.yaml")))
    raise InputError(f"{name}: there is no such config file. BAOD comes with {shipped}.")


def flattened(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict) and prefix.count(".") < _MAX_BASES:
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _settings_in(path: Path, depth: int = 0) -> Iterator[Setting]:
    """(key, value, file) for the file's `_BASE_` and then for the file itself."""
    try:
        tree = yaml.safe_load(read_text(str(path))) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(tree, dict) or depth > _MAX_BASES:
        raise InputError(f"{path}: must hold KEY: VALUE settings, and its _BASE_ must not lead back to itself.")
    if "_BASE_" in tree:
        yield from _settings_in(find_config(str(tree.pop("_BASE_")), path.parent), depth + 1)
    yield from expanded(flattened(tree), path)


def expanded(pairs: Iterable[tuple[str, Any]], source: object) -> Iterator[Setting]:
    """One source's settings, with the two prices in place of `RATIO_KEY`.

    Where it prices images and names no list, no earlier source's list holds. Where it names a list, no earlier
    source's prices of images do.
    """
    pairs = list(pairs)
    keys = {key for key, _ in pairs}
    if keys & {RATIO_KEY, *_PRICES_OF_IMAGES} and LIST_KEY not in keys:
        yield LIST_KEY, "", source
    if any(key == LIST_KEY and name for key, name in pairs):
        yield from ((key, default, source) for key, default in _PRICES_OF_IMAGES.items())
    for key, value in pairs:
        if key != RATIO_KEY:
            yield key, value, source
        elif costs := RATIOS.get(str(value).strip().lower()):
            yield from (("BAOD.COST.BOX", costs.box, source), ("BAOD.COST.TAG", costs.tag, source))
        else:
            raise InputError(f"{source}: {RATIO_KEY} cannot be {value!r:.80}. Choose from {', '.join(RATIOS)}.")


def _like(default: Any, value: Any) -> Any:
    """`value` in the type of `default`. Unlike yacs, it takes 7 for 7.0, and one path for a list of one."""
    if isinstance(default, str):
        if isinstance(value, (str, int, float)) and not isinstance(value, bool):
            return str(value)
        raise TypeError("text")
    if isinstance(value, str):
        with contextlib.suppress(ValueError, SyntaxError):
            value = ast.literal_eval({"true": "True", "false": "False", "null": "None"}.get(value.lower(), value))
    if isinstance(default, (tuple, list)):
        items = value if isinstance(value, (tuple, list)) else [value]
        # Detectron2 writes whole numbers for some lists that also take fractions, and nests others.
        if default and isinstance(default[0], (int, float)):
            items = [_like(0.0 if isinstance(item, float) else default[0], item) for item in items]
        return type(default)(items)
    if default is None or type(value) is type(default):
        return value
    if type(default) is float and type(value) is int:
        return float(value)
    raise TypeError({bool: "True or False", int: "a whole number"}.get(type(default), "a number"))


def typed_values(defaults: Mapping[str, Any], settings: Sequence[Setting]) -> dict[str, Any]:
    """The last value of each key that is set, in the type of its default."""
    defaults, values = {**defaults, "BAOD.STRATEGY.TAG_SHARE": None, "BAOD.FINAL.TUNED": None}, {}
    for key, value, source in settings:
        if key not in defaults:
            close = difflib.get_close_matches(key.upper(), defaults, n=1)
            advice = f"Did you mean {close[0]}?" if close else "See docs/configuration.md."
            raise InputError(f"{source}: {key} is not a config key. {advice}")
        try:
            values[key] = _like(defaults[key], value)
        except TypeError as expected:
            raise InputError(f"{source}: {key} takes {expected}, not {value!r:.80}.") from None
    return values


def apply_settings(cfg: CfgNode, settings: Sequence[Setting]) -> None:
    for key, value in typed_values(dict(flattened(cfg)), settings).items():
        try:
            # yacs evaluates text, which would turn a folder called 2024 into a number.
            cfg.merge_from_list([key, repr(value) if isinstance(value, str) else value])
        except (ValueError, AssertionError):
            raise InputError(f"{key} cannot be {value!r:.80}.") from None


def command_line_settings(opts: Sequence[str]) -> list[Setting]:
    if len(opts) % 2:
        raise InputError(f"Settings come as KEY VALUE pairs, after all options; these do not pair up: {' '.join(opts)}")
    return list(expanded(zip(opts[::2], opts[1::2], strict=True), "command line"))


def read_settings(config_file: str | Path, opts: Sequence[Any]) -> list[Setting]:
    return [*_settings_in(find_config(str(config_file))), *command_line_settings(opts)]


def is_shipped(source: object) -> bool:
    return isinstance(source, Path) and source.resolve().is_relative_to(SHIPPED.resolve())


def shipped_settings() -> list[Setting]:
    """Of every shipped config but the studies."""
    paths = sorted([*SHIPPED.glob("*.yaml"), *SHIPPED.glob("baselines/*.yaml"), *SHIPPED.glob("paper/*.yaml")])
    return [setting for path in paths for setting in _settings_in(path)]
