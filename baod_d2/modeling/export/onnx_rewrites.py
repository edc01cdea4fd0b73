"""Changes to a traced ONNX graph that make it faster or smaller."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
import onnx.inliner
import onnx.parser
from torch import nn

from ...errors import InputError

_DOMAIN = "baod"
_LARGE = 100_000
# Resizing is linear, so resizing an identity matrix gives the matrix that resizes along that axis.
_SEPARABLE_BICUBIC = f"""
<domain: "{_DOMAIN}", opset_import: ["" : 18]>
SeparableBicubic <cubic_coeff_a> (maps, sizes) => (resized) {{
    ones = Constant <value_ints = [1, 1]> ()
    outer = Constant <value_ints = [0, 1]> ()
    third = Constant <value_ints = [2]> ()
    fourth = Constant <value_ints = [3]> ()
    height = Shape <start = 2, end = 3> (maps)
    width = Shape <start = 3> (maps)
    new_height = Gather (sizes, third)
    new_width = Gather (sizes, fourth)

    down_shape = Concat <axis = 0> (height, height)
    down_zeros = ConstantOfShape (down_shape)
    down_eye = EyeLike (down_zeros)
    down_identity = Unsqueeze (down_eye, outer)
    down_sizes = Concat <axis = 0> (ones, new_height, height)
    down = Resize <mode = "cubic", cubic_coeff_a: float = @cubic_coeff_a> (down_identity, , , down_sizes)

    across_shape = Concat <axis = 0> (width, width)
    across_zeros = ConstantOfShape (across_shape)
    across_eye = EyeLike (across_zeros)
    across_identity = Unsqueeze (across_eye, outer)
    across_sizes = Concat <axis = 0> (ones, width, new_width)
    across = Resize <mode = "cubic", cubic_coeff_a: float = @cubic_coeff_a> (across_identity, , , across_sizes)

    narrowed = MatMul (maps, across)
    resized = MatMul (down, narrowed)
}}
"""


def with_fast_bicubic(model: onnx.ModelProto) -> onnx.ModelProto:
    """Replace each plain bicubic resizing by two matrix products, which give the same values.

    onnxruntime resizes channel by channel, and so takes a tenth of DINOv2's time for its position embeddings.
    """
    for node in model.graph.node:
        settings = {one.name: onnx.helper.get_attribute_value(one) for one in node.attribute}
        plain = settings.get("coordinate_transformation_mode") == b"half_pixel" and not settings.get("antialias")
        if node.op_type == "Resize" and settings.get("mode") == b"cubic" and plain and len(node.input) == 4:
            inputs, coefficient = [node.input[0], node.input[3]], settings["cubic_coeff_a"]
            node.CopyFrom(
                onnx.helper.make_node(
                    "SeparableBicubic", inputs, node.output, node.name, domain=_DOMAIN, cubic_coeff_a=coefficient
                )
            )
    model.functions.append(onnx.parser.parse_function(_SEPARABLE_BICUBIC))
    model.opset_import.append(onnx.helper.make_opsetid(_DOMAIN, 1))
    inlined = onnx.inliner.inline_local_functions(model)
    inlined.opset_import.remove(onnx.helper.make_opsetid(_DOMAIN, 1))
    return inlined


def linear_shapes(encoder: nn.Module) -> set[tuple[int, ...]]:
    """Return the shapes that the weights of the encoder's linear layers have in ONNX."""
    shapes = {(one.in_features, one.out_features) for one in encoder.modules() if isinstance(one, nn.Linear)}
    if not shapes:
        raise InputError("--small quantises linear layers, and this detector's backbone has none. Leave it out.")
    return set(shapes)


@contextmanager
def _root_logger_left_alone() -> Iterator[None]:
    """The quantiser logs to the root logger, which would then get a handler that prints, and keep it."""
    handler = logging.NullHandler()
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


def _name_weights_directly(graph: onnx.GraphProto) -> None:
    """Remove the `Identity` nodes through which a second pass gets its weights. The quantiser does not follow them."""
    weights = {one.name for one in graph.initializer}
    aliases = [node for node in graph.node if node.op_type == "Identity" and node.input[0] in weights]
    originals = {node.output[0]: node.input[0] for node in aliases}
    for node in aliases:
        graph.node.remove(node)
    for node in graph.node:
        node.input[:] = [originals.get(name, name) for name in node.input]


def _store_in_half_precision(graph: onnx.GraphProto) -> None:
    """Halve the large weights that are not quantised. onnxruntime widens them again as it loads the file."""
    for weight in graph.initializer:
        # The kernel classifier's coefficients cancel each other, and need all their digits.
        is_delicate = weight.name.endswith("kernel.coefficients")
        if weight.data_type == onnx.TensorProto.FLOAT and math.prod(weight.dims) >= _LARGE and not is_delicate:
            name, halved = weight.name, f"{weight.name}_half"
            weight.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(weight).astype("float16"), halved))
            graph.node.insert(0, onnx.helper.make_node("Cast", [halved], [name], to=onnx.TensorProto.FLOAT))


def quantise(source: Path, target: Path, shapes: set[tuple[int, ...]]) -> None:
    """Write a copy in which the matrix products with weights of these shapes are computed in 8-bit integers."""
    from onnxruntime.quantization import QuantType, quantize_dynamic

    model = onnx.load(source)
    _name_weights_directly(model.graph)
    weights = {one.name for one in model.graph.initializer if tuple(one.dims) in shapes}
    chosen = [node.name for node in model.graph.node if node.op_type == "MatMul" and node.input[1] in weights]
    # Processors without VNNI add products up in 16 bits, which weights of the full range would overflow.
    options = {"per_channel": True, "reduce_range": True, "weight_type": QuantType.QInt8}
    with _root_logger_left_alone():
        quantize_dynamic(model, target, op_types_to_quantize=["MatMul"], nodes_to_quantize=chosen, **options)
    quantised = onnx.load(target)
    _store_in_half_precision(quantised.graph)
    onnx.save(quantised, target)
