import pytest

from baod_d2 import Detector


@pytest.fixture(scope="session")
def detector(finished_run):
    return Detector.load(finished_run)


@pytest.fixture(scope="session")
def photo(shapes):
    return shapes / "JPEGImages/test_0000.jpg"
