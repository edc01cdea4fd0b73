import shutil

import pytest

from baod_d2 import Campaign
from baod_d2.budget.ledger import POOL
from baod_d2.campaign.store import Store
from serving import Annotator, Clock, served


@pytest.fixture(scope="session")
def new_campaign(shapes, tmp_path_factory):
    """48 images of 128 x 96 pixels, of which 5 are for evaluation, 20 minutes, and otherwise the shipped config."""
    folder = tmp_path_factory.mktemp("new") / "campaign"
    held_out = {"BAOD.CAMPAIGN.EVALUATION_SHARE": 0.15}
    Campaign.create(folder, shapes / "JPEGImages", "circle,square,triangle", "20m", settings=held_out)
    return folder


@pytest.fixture
def folder(new_campaign, tmp_path):
    return shutil.copytree(new_campaign, tmp_path / "campaign")


@pytest.fixture
def keys(folder):
    with Store.open(folder) as store:
        return [image.key for image in store.ledger.images(POOL)]


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def client(folder, clock):
    with served(folder, clock=clock) as client:
        yield client


@pytest.fixture
def ada(client):
    return Annotator(client)


@pytest.fixture
def bo(client):
    return Annotator(client, "Bo")
