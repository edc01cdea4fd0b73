"""The expected seconds are worked out from the table in docs/configuration.md."""

import pytest

from baod_d2 import InputError
from baod_d2.budget import ACTION_REGISTRY, Box, Costs, Question
from baod_d2.settings.files import flattened, read_settings, typed_values
from baod_d2.settings.plain import plain_config

SHOWN = tuple(Box("cat", x, 0, x + 9, 9, by_model=True) for x in (0, 20, 40))
DRAWN = [("cat", 0, 50, 9, 60), ("cat", 20, 50, 29, 60)]


def costs_with(tmp_path, text, *opts, classes=7):
    (tmp_path / "own.yaml").write_text(f"BAOD: {{COST: {{{text}}}}}")
    values = typed_values(dict(flattened(plain_config({}))), read_settings(tmp_path / "own.yaml", opts))
    return Costs.from_settings(plain_config(values).BAOD.COST, classes)


def charge(costs, action, reply, suggested=()):
    question = Question("image", action, costs.price(action), classes=frozenset({"cat"}), suggested=suggested)
    return costs.charge(question, ACTION_REGISTRY.get(action).adds(question, reply))


@pytest.mark.parametrize(
    ("name", "look", "draw"), [("by_object", 3.1, 10), ("dear_tags", 7, 10), ("fast_boxes", 3.1, 4)]
)
def test_each_answer_is_charged_by_its_work(tmp_path, name, look, draw):
    costs = costs_with(tmp_path, f"LIST: {name}")
    for action, reply, suggested, seconds in (
        ("tag", ["cat"], (), look),
        ("tag_class", True, (), 1),
        ("box", [], (), look),
        ("box", DRAWN, (), look + 2 * draw),
        ("upgrade", DRAWN, (), 2 * draw),
        ("verify", "yes", SHOWN[:1], 1.8),
        ("pick", None, SHOWN, 2.5),
        ("click", [("cat", 1, 1), ("cat", 5, 5)], (), look + 2 * 2.4),
        ("correct", [], SHOWN, look + 3 * 1.8),
        ("correct", [("cat", 20, 0, 29, 9), *DRAWN], SHOWN, look + 3 * 1.8 + 2 * draw),
    ):
        assert charge(costs, action, reply, suggested) == pytest.approx(seconds), action
    assert Costs.from_settings(costs.as_settings()) == costs


def test_the_papers_prices_are_flat_and_by_object_averages_them(tmp_path):
    costs = costs_with(tmp_path, "LIST: paper")
    assert [charge(costs, "box", DRAWN), charge(costs, "correct", [], SHOWN), costs.tag] == [34.5, 34.5, 1.6]
    assert costs_with(tmp_path, "LIST: by_object").box == 34.5


@pytest.mark.parametrize(
    ("opts", "released"),
    [
        (("BAOD.COST.BOX", "20"), Costs(20, 1.6)),
        (("BAOD.COST.BOX", "34.5"), Costs(34.5, 1.6)),
        (("BAOD.COST.TAG", "5"), Costs(34.5, 5)),
        (("BAOD.COST.RATIO", "low"), Costs(7, 1.6)),
        (("BAOD.COST.RATIO", "high"), Costs(34.5, 1.6)),
        (("BAOD.COST.EACH_BOX", "6"), Costs(34.5, 1.6, 6, 3)),
    ],
)
def test_own_prices_of_images_replace_an_earlier_list(tmp_path, opts, released):
    assert costs_with(tmp_path, "LIST: fast_boxes", *opts) == released


def test_a_list_replaces_earlier_prices_and_yields_to_those_beside_it(tmp_path):
    listed = costs_with(tmp_path, "LIST: fast_boxes")
    assert costs_with(tmp_path, "BOX: 20, EACH_BOX: 7", "BAOD.COST.LIST", "fast_boxes") == listed
    own = costs_with(tmp_path, "LIST: fast_boxes, EACH_BOX: 7", "BAOD.COST.VERDICT", "1")
    assert (own.each_box, own.verdict, own.tag) == (7, 1, 3.1)
    with pytest.raises(InputError, match=r"'cheap'.*by_object"):
        costs_with(tmp_path, "LIST: cheap")
