"""What was released keeps its name and its meaning. Anything optional may be added."""

import pytest

from baod_d2 import load_config
from released import surface
from released.comparison import assert_kept, recorded
from released.release import FIRST, SECOND
from released.scenarios import observe

SURFACES = {FIRST: recorded("surface"), SECOND: recorded(f"{SECOND}/surface")}
each_release = pytest.mark.parametrize("release", SURFACES)


def each(part):
    return [(release, name) for release, released in SURFACES.items() for name in released[part]]


def assert_same_calls_work(released, today):
    positional = [parameter for parameter in released if "POSITIONAL" in parameter["kind"]]
    assert_kept(positional, today[: len(positional)])
    by_name = {parameter["name"]: parameter for parameter in today}
    for parameter in released[len(positional) :]:
        assert_kept(parameter, by_name.get(parameter["name"]))
    names = {parameter["name"] for parameter in released}
    assert all(name in names or "default" in new or new["kind"].startswith("VAR_") for name, new in by_name.items())


@pytest.mark.parametrize(("release", "name"), each("names"))
def test_a_public_name_takes_the_same_arguments(release, name):
    released = SURFACES[release]["names"][name]
    today = surface.describe(surface.public_names()[name], released.get("members"))
    if "parameters" in released:
        assert_same_calls_work(released["parameters"], today["parameters"])
    if "members" in released:
        assert today["fields"][: len(released["fields"])] == released["fields"]
        assert set(released["bases"]) <= set(today["bases"])
        assert today["members"].keys() == released["members"].keys()
        for member, described in released["members"].items():
            assert_same_calls_work(described.get("parameters", []), today["members"][member].get("parameters", []))


@pytest.mark.parametrize(("release", "command"), each("commands"))
def test_a_command_takes_the_same_arguments(release, command):
    released, today = SURFACES[release]["commands"][command], surface.arguments_of(*command.split())
    for flag, old in released["flags"].items():
        new = today["flags"][flag]
        assert new["takes_value"] == old["takes_value"], flag
        assert new["choices"] is None or (old["choices"] and set(old["choices"]) <= set(new["choices"])), flag

    def required(arguments):
        return {flag for flag, described in arguments["flags"].items() if described["required"]}

    assert required(today) <= required(released)
    assert len(today["positionals"]) >= len(released["positionals"])
    assert today["positionals"].count("required") <= released["positionals"].count("required")


@each_release
def test_config_keys_keep_their_defaults(release):
    assert_kept(SURFACES[release]["config_defaults"], surface.config_defaults())


def test_the_ratio_still_sets_both_prices():
    cost = load_config("baod.yaml", ["BAOD.COST.RATIO", "medium"]).BAOD.COST
    assert (cost.BOX, cost.TAG) == (15.5, 1.6)


@each_release
def test_registered_names_stay(release):
    today = surface.registered_names()
    for registry, names in SURFACES[release]["registered_names"].items():
        assert set(names) <= set(today[registry])


@each_release
def test_shipped_configs_stay(release):
    assert set(SURFACES[release]["shipped_configs"]) <= set(surface.shipped_configs())


def test_check_gives_the_same_json(tmp_path):
    assert_kept(recorded("check"), observe("check", tmp_path))
