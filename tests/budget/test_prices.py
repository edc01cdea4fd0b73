import pytest

from baod_d2 import InputError
from baod_d2.budget import Costs
from baod_d2.budget.durations import parse_seconds
from baod_d2.budget.prices import MeasuredPrices


@pytest.mark.parametrize("text", ["1.5h", "90m", "1h30m", "1 H 30 min", "1,5 hours", "5400s", "45", "$45", "45 EUR"])
def test_amounts_as_people_type_them(text):
    assert parse_seconds(text, hourly_rate=30) == 5400


@pytest.mark.parametrize("text", ["10", "0h", "-1h", "ten hours", "1,500h", "", "1h30"])
def test_unclear_amounts_are_refused(text):
    with pytest.raises(InputError):
        parse_seconds(text)


def test_a_price_is_measured_despite_breaks_and_used_once_there_are_enough_timings():
    prices = MeasuredPrices.from_timings([(20, 4)] * 19 + [(9000, 4)] + [(3, None)] * 19)
    assert (prices.tag, prices.boxed_image, prices.each_box) == (3, 20, 5)
    assert prices.for_planning(Costs()) == Costs(box=20, tag=1.6)
