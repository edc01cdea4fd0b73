import pytest
from detectron2.data import DatasetCatalog, MetadataCatalog
from detectron2.data.datasets import register_pascal_voc

from baod_d2 import InputError, register_dataset
from baod_d2.data.catalog import open_sources
from baod_d2.formats.dataset import read_dataset


def test_a_registered_name_gives_what_its_path_gives(shapes):
    split = shapes / "ImageSets/Main/test.txt"
    register_dataset("catalog_test", split)
    assert MetadataCatalog.get("catalog_test").thing_classes == ["circle", "square", "triangle"]
    assert len(DatasetCatalog.get("catalog_test")) == 8
    assert open_sources(["catalog_test"], "KEY") == read_dataset(split)
    with pytest.raises(InputError, match="registered already"):
        register_dataset("catalog_test", split)


def test_detectron2s_own_voc_registration_works(shapes):
    register_pascal_voc("catalog_voc", str(shapes), "test", 2007)
    assert open_sources(["catalog_voc"], "KEY") == read_dataset(shapes / "ImageSets/Main/test.txt")


def test_several_sources_make_one_pool(shapes):
    whole = open_sources([str(shapes / "ImageSets/Main/test.txt"), str(shapes)], "KEY")
    assert (len(whole.images), len(whole.labels), len(whole.warnings)) == (48, 48, 8)
