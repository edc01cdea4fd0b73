"""The names, commands and settings that users' code and scripts can rely on, as plain data."""

import dataclasses
import inspect
import io
import os
import re
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from unittest import mock

import yaml
from detectron2 import modeling
from detectron2.config import get_cfg

import baod_d2
from baod_d2.cli import main
from released.scenarios import flattened

_DETECTRON2_REGISTRIES = ("META_ARCH", "BACKBONE", "PROPOSAL_GENERATOR", "ROI_HEADS")
# In a usage line: an optional flag, a required flag, an optional positional, a required positional.
_ARGUMENT = re.compile(r"\[(-[\w-]+)(?: ([^]]+))?\]|(--[\w-]+) (\S+)|\[([^]]+)\]|(\S+)")
_ADDRESS = re.compile(r" at 0x\w+")


def parameters_of(function):
    return [
        {"name": name, "kind": parameter.kind.name}
        | ({} if parameter.default is parameter.empty else {"default": _ADDRESS.sub("", repr(parameter.default))})
        for name, parameter in inspect.signature(function).parameters.items()
    ]


def describe(thing, members=None):
    """Of a class, the given `members`; by default the public ones that it defines itself."""
    if inspect.isroutine(thing):
        return {"parameters": parameters_of(thing)}
    if not inspect.isclass(thing):
        return {}
    if members is None:
        members = [name for name in vars(thing) if not name.startswith("_")]
    fields = [field.name for field in dataclasses.fields(thing)] if dataclasses.is_dataclass(thing) else []
    return {
        "parameters": parameters_of(thing.__init__),
        "fields": fields,
        "bases": [base.__name__ for base in thing.__mro__ if not base.__module__.startswith("baod_d2")],
        "members": {
            name: describe(getattr(thing, name)) for name in members if name not in fields and hasattr(thing, name)
        },
    }


def public_names():
    modules = map(import_module, ("baod_d2", "baod_d2.budget"))
    return {f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__}


def _help(*command):
    # Wide enough for the usage to stay on one line.
    with (
        mock.patch.dict(os.environ, COLUMNS="2000", NO_COLOR="1"),
        redirect_stdout(io.StringIO()) as printed,
        suppress(SystemExit),
    ):
        main([*command, "--help"])
    return printed.getvalue()


def arguments_of(*command):
    usage = _help(*command).splitlines()[0].removeprefix(" ".join(["usage: baod", *command]))
    flags, positionals = {}, []
    for optional, optional_value, required, required_value, optional_word, _ in _ARGUMENT.findall(usage):
        if flag := optional or required:
            value = optional_value or required_value
            choices = value.strip("{}").split(",") if value.startswith("{") else None
            flags[flag] = {"required": bool(required), "takes_value": bool(value), "choices": choices}
        else:
            positionals.append("optional" if optional_word else "required")
    return {"flags": flags, "positionals": positionals}


def commands():
    return {"": arguments_of()} | {name: arguments_of(name) for name in re.findall(r"^    (\w+) ", _help(), re.M)}


def config_defaults():
    cfg = get_cfg()
    baod_d2.add_baod_config(cfg)
    return flattened(yaml.safe_load(cfg.BAOD.dump()), "BAOD.")


def registered_names():
    baod_d2.add_baod_config(get_cfg())
    registries = {name: getattr(baod_d2, name) for name in baod_d2.__all__ if name.endswith("_REGISTRY")}
    registries |= {f"{name}_REGISTRY": getattr(modeling, f"{name}_REGISTRY") for name in _DETECTRON2_REGISTRIES}
    return {
        title: sorted(name for name, entry in registry if entry.__module__.startswith("baod_d2"))
        for title, registry in registries.items()
    }


def shipped_configs():
    folder = Path(baod_d2.__file__).parent.parent / "configs"
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.yaml"))


def surface():
    return {
        "names": {name: describe(thing) for name, thing in public_names().items()},
        "commands": commands(),
        "config_defaults": config_defaults(),
        "registered_names": registered_names(),
        "shipped_configs": shipped_configs(),
    }
