"""Campaigns that have labels and a model, for the tests of the Labels view."""

import time

import numpy as np

from baod_d2 import Campaign, Detector, load_config
from baod_d2.budget import Box, Knowledge
from baod_d2.budget.questions import Answer
from baod_d2.campaign.store import Store
from baod_d2.modeling.weights import publish
from baod_d2.report.results import FINAL_MODEL_FILE
from serving import checked

CLASSES = frozenset(["circle", "square", "triangle"])


def give_boxes(folder, boxes_by_key):
    with Store.open(folder) as store:
        for key, boxes in boxes_by_key.items():
            facts = Knowledge(tuple(Box(*one) for one in boxes), boxed=CLASSES)
            store.ledger.record(Answer(key, "box", facts, correction=True))


def use_small_encoder(folder, small_settings):
    settings = {key: value for key, value in small_settings.items() if key.startswith(("BAOD.FEATURES", "BAOD.CACHE"))}
    Campaign.open(folder).set(settings=settings | {"MODEL.DEVICE": "cpu"})


def give_model(folder, run, shapes):
    """That of a simulation, with thresholds that a few detections in an image reach."""
    found = Detector.load(run).predict(shapes / "JPEGImages/train_0009.jpg")
    thresholds = dict.fromkeys(CLASSES, float(np.quantile(found.scores, 0.8)))
    publish(run / FINAL_MODEL_FILE, folder / FINAL_MODEL_FILE, load_config(run / "config.yaml"), thresholds=thresholds)


def history(folder, key):
    with Store.open(folder) as store:
        return store.ledger.history(key)


def when_ready(client, route, **query):
    """The page of /labels or /objects, once the worker has nothing left to add to it."""
    deadline = time.monotonic() + 400
    while (page := checked(client.get(f"/api/{route}", params=query)))["waiting"] or page.get("uncompared"):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return page
