import collections

import pytest

from baod_d2.campaign.values import Status
from baod_d2.report.estimates import curve_points, model_figures, target_figures
from baod_d2.report.pictures import Thumbnail, campaign_curve
from baod_d2.report.templating import render


def result(hours, score, images=200, margin=3, evaluated_on="same", counts=None, plain_bootstrap=False):
    """A round's result. `counts` gives the images, each with one object, of every class."""
    interval = [max(score - margin, 0), min(score + margin, 100)]
    classes = {
        name: {"objects": count, "map": score if count else None, "coco_ap": score / 2 if count else None}
        | (
            {"interval": interval if count >= 10 else None}
            if plain_bootstrap
            else {"interval": interval, "images": count}
        )
        for name, count in (counts or {"stop": images}).items()
    }
    seconds = {"spent_seconds": hours * 3600, "label_seconds": hours * 3600}
    scores = {"map": score, "map_interval": interval, "classes": classes, "evaluated_on": evaluated_on}
    stored = {"round": 1, "evaluation_images": images, **seconds, **scores}
    return stored if plain_bootstrap else stored | {"images_with_objects": images}


def status_text(results, target=None):
    times = dict.fromkeys(("budget_seconds", "spent_seconds", "ordered_seconds", "left_seconds", "overrun_seconds"), 0)
    counts = dict.fromkeys(("images", "boxed_images", "tagged_images", "evaluation_images", "hourly_rate"), 0)
    prices = {key: collections.defaultdict(int) for key in ("assumed", "measured", "planned", "timings")}
    rest = {"missing_images": [], "classes": [], "open_orders": {}, "warnings": [], "target": target}
    text = str(Status(**times, **counts, **rest, prices=prices, model=model_figures(results) | {"doubts": []}))
    return text[text.index("Model of") :]


@pytest.mark.parametrize("plain_bootstrap", [False, True])
@pytest.mark.parametrize("score", [0, 100])
def test_eleven_images_carry_no_figure_forecast_or_curve(score, plain_bootstrap):
    rounds = [result(hours, score, 11, margin=0, plain_bootstrap=plain_bootstrap) for hours in (0.3, 0.75)]
    model = model_figures(rounds)
    assert model["map"] is model["map_interval"] is model["gain_of_an_hour"] is None
    assert [model["classes"]["stop"][field] for field in ("objects", "map", "coco_ap", "interval")] == [11, *[None] * 3]
    assert model["map_withheld"] in status_text(rounds) and f"{score}.0" not in status_text(rounds)
    assert curve_points(rounds) == [] and campaign_curve([]) is None


@pytest.mark.parametrize("score", [0, 100])
def test_a_stored_interval_without_width_is_widened(score):
    low, high = model_figures([result(1, score, 25, margin=0, plain_bootstrap=True)])["map_interval"]
    assert low <= score <= high and high - low >= 8


@pytest.mark.parametrize("plain_bootstrap", [False, True])
def test_a_rare_class_has_no_figure_and_an_absent_one_withholds_the_mean(plain_bootstrap):
    rare, absent = (
        model_figures([result(1, 60, counts={"stop": 190, "yield": count}, plain_bootstrap=plain_bootstrap)])
        for count in (8, 0)
    )
    assert (rare["map"], rare["classes"]["yield"]["map"]) == (60, None)
    assert (absent["map"], absent["classes"]["stop"]["map"]) == (None, 60) and "yield" in absent["map_withheld"]


def test_a_campaign_without_a_model_or_without_evaluation_images():
    unscored = {"round": 1, "map": None, "map_interval": None, "classes": {}, "evaluation_images": 0}
    assert model_figures([]) is None and "too few examples" in model_figures([unscored])["map_withheld"]


def test_the_gain_of_an_hour_extends_the_logarithmic_trend_of_comparable_rounds():
    rounds = [result(0.25, 90, evaluated_on="fewer"), result(0.5, 20), result(0.5, 50), result(1, 55)]
    assert (model_figures(rounds)["gain_of_an_hour"], model_figures(rounds)["gain_withheld"]) == (5, None)
    assert "mAP: 55.0 (52.0 to 58.0)" in status_text(rounds) and "about 5.0 points" in status_text(rounds)


@pytest.mark.parametrize(
    "earlier, last, reason",
    [
        (result(1, 50, evaluated_on="fewer"), result(2, 60), "same evaluation images"),
        (result(1, 50, counts={"other": 200}), result(2, 60), "same evaluation images"),
        (result(1, 50, margin=25), result(2, 60), "two rounds with an mAP"),
        (result(1, 50), result(2, 60, margin=25), "needs an mAP"),
        (result(1, 60), result(2, 50), "chance"),
        (result(1, 59), result(2, 60), "chance"),
        (result(0.5, 80), result(1, 95), "pass 100"),
        (result(0.1, 10), result(0.2, 20), "too far"),
    ],
)
def test_no_forecast_that_the_rounds_cannot_carry(earlier, last, reason):
    assert model_figures([earlier, last])["gain_of_an_hour"] is None and reason in status_text([earlier, last])


def test_a_pooled_estimate_replaces_the_plain_mean_down_to_five_images():
    def rounds(images, margin=15):
        pooled = {"map": 60, "interval": [60 - margin, 60 + margin], "pooled_classes": 2}
        return [result(1, 75, images, counts={"stop": images, "yield": 0}) | {"pooled": pooled}]

    text = status_text(rounds(11))
    assert "mAP: 60.0 (45.0 to 75.0)" in text and "2 of 2 classes" in text and "stop, yield: too few" in text
    assert curve_points(rounds(11))[0].map == 60
    assert model_figures(rounds(4))["map"] is model_figures(rounds(11, margin=26))["map"] is None


def following(power, hours=(0.25, 1, 4)):
    """Rounds on a large evaluation set, whose error falls with that power of the time to 30 points."""
    return [result(time, 100 - 30 * (time / hours[-1]) ** -power, margin=1) for time in hours]


@pytest.mark.parametrize("power", [0.15, 0.35])
def test_the_forecast_follows_the_campaigns_own_curve(power):
    target = 100 - 30 * 2**-power
    figures = target_figures(following(power), target, 1e6)
    low, high = figures["hours_range"]
    assert figures["hours"] == pytest.approx(4, rel=0.2) and low < 4 < high
    assert "more than this model's labels" in status_text(following(power), figures)


def test_rounds_at_other_prices_are_compared_at_the_last_ones():
    first, second, last = (one | {"box_seconds": 30} for one in following(0.3))
    slower = first | {"label_seconds": 8 * first["label_seconds"], "box_seconds": 240}
    assert target_figures([slower, second, last], 76, 1e6) == target_figures([first, second, last], 76, 1e6)


@pytest.mark.parametrize(
    "rounds, target, pool_hours, hours, text",
    [
        (following(0.3), 60, 100, 0, "mAP 60: reached."),
        ([result(1, 70, margin=10)], 68, 100, 0, "probably reached (none to "),
        ([result(1, 70, margin=10)], 69, 100, 0, "only a guess"),
        (following(0.3), 95, 100, None, "too far to tell."),
        (following(0.3), 80, 12, None, "more than boxing every image"),
        ([result(1, 70, 11)], 80, 100, None, "it needs an mAP."),
    ],
)
def test_a_target_that_is_reached_or_cannot_be_forecast(rounds, target, pool_hours, hours, text):
    figures = target_figures(rounds, target, pool_hours * 3600)
    assert figures["hours"] == hours and text in status_text(rounds, figures)


def test_the_curve_tells_evaluation_sets_apart():
    rounds = [result(1, 100, 11), result(2, 50, evaluated_on="fewer"), result(3, 55), result(4, 60)]
    first, second, third = points = curve_points(rounds)
    assert first[:4] == (2, 50, 47, 53) and first.evaluation != second.evaluation == third.evaluation
    assert campaign_curve(points).startswith("data:image/svg+xml")


def test_a_thumbnail_has_no_text_on_its_picture():
    picture = Thumbnail("data:,", "a.jpg", "doubted", [("<cat>", 1, 1, 5, 5), ("Dog", 9, 9, 5, 5), ("dog", 1, 9, 5, 5)])
    page = render("study.html", name="", summaries=[], figures={}, galleries={"": {"Doubted": [picture]}})
    drawn, caption = page[page.index("<figure") :].split("<figcaption>")
    assert not "".join(part.partition(">")[2] for part in drawn.split("<")).strip()
    assert drawn.count('class="box"') == 3 and all(text in caption for text in ("&lt;cat&gt;", "Dog", "doubted"))
