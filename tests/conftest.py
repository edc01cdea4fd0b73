import pytest
from hypothesis import settings

from helpers import words

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

# Among many processes these start first, so that none is left running alone at the end.
LONGEST_FILES = (
    "tests/engine/test_distributed.py",
    "tests/experiments/test_simulation.py",
    "tests/campaign/test_kills.py",
    "tests/detector/test_exports.py",
    "tests/campaign/test_final_fit.py",
    "tests/experiments/test_study.py",
    "tests/test_quality.py",
    "tests/campaign/test_whole_campaign.py",
    "tests/campaign/test_python_api.py",
    "tests/server/test_learning.py",
    "tests/campaign/test_export.py",
    "tests/campaign/test_state_machine.py",
    "tests/engine/test_resolution.py",
    "tests/test_install.py",
)


def pytest_configure(config):
    # xdist would start the files with the most tests first, and those are the quick ones.
    config.option.loadscopereorder = False


def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        places = {name: place for place, name in enumerate(LONGEST_FILES)}
        items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    from make_shapes import make_shapes

    root = tmp_path_factory.mktemp("shapes")
    make_shapes(root, train=40, test=8, size=(128, 96))
    return root


@pytest.fixture(scope="session")
def small_encoder(tmp_path_factory):
    """A real DINOv2 with two narrow layers and random weights, which needs no download."""
    import torch
    import transformers

    folder = tmp_path_factory.mktemp("encoder")
    torch.manual_seed(0)
    config = transformers.Dinov2Config(hidden_size=32, num_hidden_layers=2, num_attention_heads=2, image_size=112)
    transformers.Dinov2Model(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def small_timm(tmp_path_factory):
    """Saves one of timm's tiny architectures with random weights, as its models lie on Hugging Face."""

    def save(architecture):
        import timm
        import torch

        folder = tmp_path_factory.mktemp(architecture)
        torch.manual_seed(0)
        timm.models.save_for_hf(timm.create_model(architecture), folder, safe_serialization=True)
        return folder

    return save


@pytest.fixture(scope="session")
def small_settings(shapes, small_encoder, tmp_path_factory):
    """A whole run in a second or two. The thresholds are 0 so that even a barely trained teacher gives boxes."""
    return {
        "DATASETS.TRAIN": shapes / "ImageSets/Main/train.txt",
        "DATASETS.TEST": shapes / "ImageSets/Main/test.txt",
        "MODEL.DEVICE": "cpu",
        "MODEL.ROI_HEADS.NUM_CLASSES": 3,
        "MODEL.ROI_BOX_HEAD.FC_DIM": 32,
        "MODEL.ROI_BOX_HEAD.CONV_DIM": 12,
        "MODEL.RPN.POST_NMS_TOPK_TEST": 20,
        "SOLVER.MAX_ITER": 12,
        "SOLVER.WARMUP_ITERS": 2,
        "SOLVER.CHECKPOINT_PERIOD": 4,
        "BAOD.PRECISION": "float32",
        "BAOD.COST.LIST": "paper",
        "BAOD.STRATEGY.ACTIONS": (),
        "BAOD.BUDGETS": (20, 37, 54),
        "BAOD.FEATURES.MODEL": small_encoder,
        "BAOD.FEATURES.LAYERS": (1, 2),
        "BAOD.FEATURES.PATCHES": 48,
        "BAOD.FEATURES.CHANNELS": 16,
        "BAOD.FEATURES.PRESENCE_IMAGES": 0,
        "BAOD.FEATURES.KERNEL_PATCHES": 300,
        "BAOD.FEATURES.SECOND_LOOK": 2,
        # It cannot be made smaller, and would take most of the time.
        "BAOD.FEATURES.PIXEL_STAGE": False,
        "BAOD.CACHE.DIR": tmp_path_factory.mktemp("cache"),
        "BAOD.SEGMENTER.MODEL": "",
        "BAOD.MINING.SCORE_THRESH": 0,
        "BAOD.STRATEGY.SCORE_THRESH": 0,
    }


@pytest.fixture(scope="session")
def small_resnet():
    """Settings that shrink faster_rcnn_R_50_FPN.yaml, keeping its structure."""
    return {
        "MODEL.WEIGHTS": "",
        "MODEL.RESNETS.NORM": "GN",
        "MODEL.RESNETS.DEPTH": 18,
        "MODEL.RESNETS.RES2_OUT_CHANNELS": 64,
        "MODEL.FPN.OUT_CHANNELS": 32,
        "MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE": 16,
        "INPUT.MIN_SIZE_TRAIN": (64, 80),
        "INPUT.MIN_SIZE_TEST": 64,
        "SOLVER.IMS_PER_BATCH": 2,
        "SOLVER.MAX_ITER": 4,
        "DATALOADER.NUM_WORKERS": 0,
    }


@pytest.fixture
def make_cfg(small_settings, tmp_path):
    from baod_d2 import load_config

    def make(more=None, config="baod_tags.yaml"):
        return load_config(config, words({**small_settings, "OUTPUT_DIR": tmp_path / "run", **(more or {})}))

    return make


@pytest.fixture(scope="session")
def shape_records(shapes):
    from baod_d2.data.catalog import to_records
    from baod_d2.formats.dataset import read_dataset

    dataset = read_dataset(shapes / "ImageSets/Main/train.txt")
    return to_records(dataset.images.values(), dataset.labels, dataset.classes)


@pytest.fixture(scope="session")
def finished_run(small_settings, tmp_path_factory):
    """Three rounds of OPT-US, unbroken, for other runs to be compared with."""
    from baod_d2.cli import main

    folder = tmp_path_factory.mktemp("finished") / "run"
    assert (
        main(["simulate", "--config-file", "paper/opt_us.yaml", *words(small_settings), "OUTPUT_DIR", str(folder)]) == 0
    )
    return folder


@pytest.fixture(scope="module")
def ultralytics(tmp_path_factory):
    """Without telemetry, installs or downloads."""
    settings = tmp_path_factory.mktemp("settings")
    with pytest.MonkeyPatch.context() as patch:
        for variable, value in {"OFFLINE": "true", "AUTOINSTALL": "false", "CONFIG_DIR": str(settings)}.items():
            patch.setenv(f"YOLO_{variable}", value)
        import ultralytics.utils

        ultralytics.settings.update({"sync": False})
        # It fetches its fonts unless it has files of these names.
        for font in ("Arial.ttf", "Arial.Unicode.ttf"):
            (ultralytics.utils.USER_CONFIG_DIR / font).touch()
        yield ultralytics
