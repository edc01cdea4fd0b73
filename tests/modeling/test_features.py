import errno
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from baod_d2.data.catalog import image_of
from baod_d2.modeling.features import open_features

IMAGE_BYTES = 48 * 64 * 2


@pytest.fixture
def images(shape_records):
    return [image_of(record) for record in shape_records[:6]]


@pytest.fixture
def opened(make_cfg, tmp_path):
    return lambda more=None: open_features(make_cfg({"BAOD.CACHE.DIR": tmp_path / "cache", **(more or {})}))


def stored(features):
    return {path.stem for path in features.files.root.rglob("*") if path.is_file()}


def assert_equal(first, second):
    assert all(map(torch.equal, first, second)) and len(first) == len(second)


def test_the_cache_states_its_size_and_then_needs_no_image(opened, images, caplog):
    caplog.set_level("INFO", "baod_d2")
    features = opened()
    computed = features.get(images)
    features.prepare(images)
    assert "Caching the features of 6 images" in caplog.text
    assert_equal(features.get([replace(image, path="gone.jpg") for image in images]), computed)


def test_each_backbone_setting_has_its_own_files(opened, small_encoder, tmp_path):
    moved, retrained = (shutil.copytree(small_encoder, tmp_path / name) for name in ("moved", "retrained"))
    weights = (retrained / "model.safetensors").read_bytes()
    (retrained / "model.safetensors").write_bytes(weights[:-1] + bytes([weights[-1] ^ 1]))
    changes = [{}, {"BAOD.FEATURES.PATCHES": 12}, {"BAOD.FEATURES.LAYERS": (2, 1)}, {"BAOD.FEATURES.MODEL": retrained}]
    assert len({opened(change).files.folder for change in changes}) == 4
    assert opened({"BAOD.FEATURES.MODEL": moved}).files.folder == opened().files.folder


@pytest.mark.parametrize("kept_bytes", [0, 50, IMAGE_BYTES + 10])
def test_a_cut_off_file_is_computed_again(opened, images, kept_bytes):
    features = opened()
    features.prepare(images)
    before, path = features.get(images), features.files.path(images[0].key)
    whole = path.read_bytes()
    path.write_bytes(whole[:kept_bytes])
    assert_equal(features.get(images), before)
    assert path.read_bytes() == whole


def test_past_its_limit_the_cache_recomputes_and_evicts_only_what_is_unused(opened, images, caplog):
    features = opened({"BAOD.CACHE.MAX_GB": 3.5 * IMAGE_BYTES / 1e9})
    expected = features.get(images)
    features.prepare(images)
    assert "3 images do not fit" in caplog.text
    assert_equal(features.get(images), expected)
    assert stored(features) == {image.key for image in images[:3]}
    features.prepare([images[0], *images[4:]])
    assert stored(features) == {image.key for image in [images[0], *images[4:]]}


def test_a_full_disk_costs_only_time(opened, images, monkeypatch, caplog):
    def fill_up(stream, array):
        stream.write(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    features = opened()
    expected = features.get(images)
    monkeypatch.setattr(np, "save", fill_up)
    features.prepare(images)
    assert_equal(features.get(images), expected)
    assert caplog.text.count("No space left") == 1 and not stored(features)


def test_features_are_the_models_own_hidden_states(opened):
    encoder, pixels = opened().encoder, torch.randn(2, 3, 28, 42)
    expected = encoder.network(pixels).last_hidden_state[:, 1:].reshape(2, 2, 3, 32)
    assert torch.equal(encoder(pixels)[..., 32:], expected.half())


def test_the_batched_path_of_gpus_agrees_with_the_cpus(opened, images):
    features, threads = opened(), torch.get_num_threads()
    torch.testing.assert_close(*(dict(path(images)) for path in (features._computed_in_batches, features._computed)))
    assert torch.get_num_threads() == threads
