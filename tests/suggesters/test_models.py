import json
from types import MappingProxyType

import numpy as np
import onnx
import onnx.parser
import PIL.Image
import pytest
import torch
import transformers
from tokenizers.pre_tokenizers import ByteLevel
from torchvision.ops import box_iou

from baod_d2 import Detector, InputError
from baod_d2.formats.annotations.voc import read_voc
from baod_d2.formats.documents import parse_xml
from baod_d2.formats.images.reading import inspect_image
from baod_d2.formats.records import Image, Problems
from baod_d2.suggesters.model import Translated
from baod_d2.suggesters.sources import identify, open_model
from helpers import detections, shared, write_image


def opened(source, prompts=()):
    return open_model(*identify(str(source)), prompts, "cpu")


def found_by(model, path):
    [found] = model.detect([inspect_image(str(path))[0]])
    return found


@pytest.fixture
def photo(tmp_path):
    return write_image(tmp_path / "photo.png", (200, 100))


def test_a_baod_detector_suggests_what_it_predicts(finished_run, photo):
    expected = Detector.load(finished_run).predict(photo)
    for source in (finished_run, finished_run / "model_final.pth"):
        assert len(expected) and np.array_equal(found_by(opened(source), photo).boxes, expected.boxes)


def write_yolo(path, output, **metadata):
    """A model with Ultralytics' input and metadata, which always gives this output."""
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> yolo (float[1, 3, 64, 64] images) => (float[1, A, B] output0) '
        "{ output0 = Identity (rows) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.array([output], dtype=np.float32), "rows"))
    onnx.helper.set_model_props(model, {"names": "{0: 'gull', 1: \"Ross's gull\"}"} | metadata)
    onnx.save(model, path)
    return path


# Centre, size and two classes' scores: an object, the same again, another, and nothing.
RAW = np.array(
    [(16, 24, 16, 8, 0.1, 0.8), (16, 24, 15, 8, 0, 0.7), (48, 40, 8, 16, 0.4, 0), *[(9, 9, 9, 9, 0.01, 0)] * 5]
)


@pytest.mark.parametrize(
    ("output", "metadata"),
    [
        (RAW.T, {"task": "detect"}),
        (np.vstack([RAW.T, np.ones((32, 8))]), {"task": "segment"}),
        ([(8, 20, 24, 28, 0.8, 1), (44, 32, 52, 48, 0.4, 0), (0,) * 6], {"task": "detect", "end2end": "True"}),
        (np.column_stack([RAW[:, :4], np.full(8, 0.8), RAW[:, 4:] / 0.8]), {}),
    ],
    ids=["YOLOv8", "masks", "end to end", "YOLOv5"],
)
def test_each_layout_of_yolo_gives_boxes_in_the_images_pixels(tmp_path, photo, output, metadata):
    model = opened(write_yolo(tmp_path / "best.onnx", output, **metadata))
    assert model.classes == ["gull", "Ross's gull"]
    # The photo fills rows 16 to 48 of the canvas, at 0.32 of its size.
    expected = [(25, 12.5, 75, 37.5, 0.8, 1), (137.5, 50, 162.5, 100, 0.4, 0)]
    np.testing.assert_allclose(found_by(model, photo).rows[:, :6], expected, atol=1e-4)


def test_detr_finds_the_objects_of_a_photo():
    voc = shared("data/VOC2007")
    path = voc / "Annotations/000012.xml"
    [car] = read_voc(parse_xml(str(path)), str(path), Problems()).label.boxes
    kind, location = identify("facebook/detr-resnet-50")
    assert kind == "transformers" and len(location.partition("@")[2]) == 40
    model = Translated(
        open_model(kind, location, [], "cpu"), ["bird", "vehicle"], {"car": "vehicle", "truck": "vehicle"}
    )
    found = found_by(model, voc / "JPEGImages/000012.jpg")
    assert found.classes[0] == 1 and found.scores[0] > 0.9
    assert box_iou(torch.tensor(found.boxes[:1]), torch.tensor([car.corners])) > 0.8


def test_owlv2_gets_the_class_names_as_its_prompt(tmp_path, photo):
    letters = sorted(ByteLevel.alphabet())
    tokens = ["<|startoftext|>", *letters, *(f"{letter}</w>" for letter in letters), "<|endoftext|>"]
    vocabulary = {token: number for number, token in enumerate(tokens[1:], 1)} | {tokens[0]: len(tokens)}
    (tmp_path / "vocab.json").write_text(json.dumps(vocabulary))
    (tmp_path / "merges.txt").write_text("#version: 0.2\n")
    tokenizer = transformers.CLIPTokenizer.from_pretrained(tmp_path, model_max_length=16)
    processor = transformers.Owlv2Processor(
        transformers.Owlv2ImageProcessor(size={"height": 64, "width": 64}), tokenizer
    )
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = transformers.Owlv2Config(
        text_config=small | {"vocab_size": len(tokens) + 1}, vision_config=small | {"image_size": 64}, projection_dim=16
    )
    network = transformers.Owlv2ForObjectDetection(config).eval()
    for part in (network, processor):
        part.save_pretrained(tmp_path / "owl")
    found = found_by(opened(tmp_path / "owl", ["Gull", "arctic_tern"]), photo)

    network = transformers.Owlv2ForObjectDetection.from_pretrained(tmp_path / "owl")
    with torch.no_grad():
        outputs = network(
            **processor(images=PIL.Image.open(photo), text=[["gull", "arctic tern"]], return_tensors="pt")
        )
    [expected] = processor.image_processor.post_process_object_detection(outputs, 0.05, [(200, 200)])
    rows = torch.column_stack([expected["boxes"], expected["scores"], expected["labels"]]).numpy()
    assert len(found) > 3 and all(np.abs(rows - row).max(axis=1).min() < 1e-3 for row in found.rows[:, :6])


def test_grounding_dino_names_a_box_by_the_phrase_of_its_best_token(tmp_path, photo):
    # BERT's numbers, by which the model knows the start, the end and the full stop.
    words = [f"w{number}" for number in range(1030)]
    words[0], words[100:104], words[1012] = "[PAD]", ("[UNK]", "[CLS]", "[SEP]", "[MASK]"), "."
    words[200:204] = "gull", "arctic", "te", "##rn"
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    processor = transformers.GroundingDinoProcessor(
        transformers.GroundingDinoImageProcessor(size={"shortest_edge": 64, "longest_edge": 128}),
        transformers.BertTokenizer.from_pretrained(tmp_path),
    )
    torch.manual_seed(0)
    backbone = transformers.SwinConfig(
        embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, window_size=2, out_indices=[2, 3, 4]
    )
    text = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.GroundingDinoConfig(
        backbone_config=backbone,
        text_config=text | {"model_type": "bert", "vocab_size": len(words)},
        **{"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16},
        **{"num_queries": 40, "max_text_len": 16},
    )
    network = transformers.GroundingDinoForObjectDetection(config).eval()
    for part in (network, processor):
        part.save_pretrained(tmp_path / "dino")
    found = found_by(opened(tmp_path / "dino", ["Arctic_Tern", "gull"]), photo)

    inputs = processor(images=PIL.Image.open(photo), text="arctic tern. gull.", return_tensors="pt")
    assert inputs["input_ids"].tolist() == [[101, 201, 202, 203, 1012, 200, 1012, 102]]
    with torch.no_grad():
        outputs = network(**inputs)
    scores, tokens = outputs.logits[0][:, [1, 2, 3, 5]].sigmoid().max(dim=1)
    [expected] = processor.post_process_grounded_object_detection(outputs, inputs["input_ids"], -1, 0.25, [(100, 200)])
    rows = torch.column_stack([expected["boxes"], scores, tokens == 3]).numpy()
    assert set(found.classes) == {0, 1} and all(
        np.abs(rows - row).max(axis=1).min() < 1e-3 for row in found.rows[:, :6]
    )
    with pytest.raises(InputError, match="reads 16 tokens"):
        opened(tmp_path / "dino", ["arctic tern"] * 4)


def test_what_is_no_usable_model_is_refused_with_its_cause(tmp_path, small_encoder):
    torch.save({"model": {}}, tmp_path / "best.pt")
    (tmp_path / "text.onnx").write_text("no model")
    write_yolo(tmp_path / "turned.onnx", RAW.T, task="obb")
    write_yolo(tmp_path / "detr.onnx", RAW, task="detect", head="RTDETRDecoder")
    write_yolo(tmp_path / "nameless.onnx", RAW.T, names="")
    config = transformers.YolosConfig(hidden_size=8, num_hidden_layers=1, num_attention_heads=1, image_size=[32, 32])
    transformers.YolosModel(config).save_pretrained(tmp_path / "headless")
    causes = {"absent.onnx": "does not exist", "absent": "does not exist", "best.pt": "yolo export"}
    causes |= {"text.onnx": "not an ONNX model", "turned.onnx": "'obb'", "detr.onnx": "RT-DETR"}
    causes |= {"nameless.onnx": "neither BAOD nor", "headless": "lacks 12 of", small_encoder: "as an object detector"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            opened(tmp_path / name)


def test_classes_that_merge_give_one_box_and_others_none():
    class Theirs:
        classes = ("car", "truck", "dog")
        thresholds = MappingProxyType({"car": 0.6, "truck": 0.4, "dog": 0.1})

        def detect(self, images):
            yield detections(
                (5, 5, 60, 30, 0.9, 2), (-4, 0, 30, 30, 0.8, 1), (0, 0, 30, 29, 0.7, 0), (70, 0, 90, 9, 0.6, 0)
            )

    model = Translated(Theirs(), ["cat", "vehicle"], {"car": "vehicle", "truck": "vehicle"})
    [found] = model.detect([Image("key", "", 64, 48)])
    np.testing.assert_allclose(found.rows[:, :6], [(0, 0, 30, 30, 0.8, 1)])
    assert model.thresholds == {"vehicle": 0.4}
