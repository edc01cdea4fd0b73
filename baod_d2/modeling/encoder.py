"""The frozen vision transformer. Its weights load only when some features are not cached."""

from __future__ import annotations

import hashlib
from functools import cached_property

import torch
from torch import Tensor, nn

from ..errors import InputError
from ..files import read_json
from ..formats.images import content_key
from .hub import pretrained_file

_KEY = "BAOD.FEATURES.MODEL"
IMAGENET_MEAN, IMAGENET_STD = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)


class Encoder:
    def __init__(self, model: str, layers: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> None:
        self.layers, self.device, self.dtype = layers, device, dtype
        self._config_file = pretrained_file(model, "config.json", _KEY)
        config = read_json(self._config_file)
        if not str(config.get("model_type")).startswith("dinov2"):
            raise InputError(f"{_KEY} must be a DINOv2 model, but {model!r} is a {config.get('model_type')!r}.")
        if not layers or not all(layer in range(1, config["num_hidden_layers"] + 1) for layer in layers):
            raise InputError(f"BAOD.FEATURES.LAYERS must lie from 1 to {config['num_hidden_layers']}, not {layers}.")
        self._weights_file = pretrained_file(model, "model.safetensors", _KEY)
        self.patch: int = config["patch_size"]
        self.channels: int = config["hidden_size"] * len(layers)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that changes the features."""
        files = [content_key(str(path)) for path in (self._config_file, self._weights_file)]
        return hashlib.sha256(repr((files, self.layers, str(self.dtype))).encode()).hexdigest()[:16]

    @cached_property
    def network(self) -> nn.Module:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            # Loading may happen in the middle of training, and must not move its random numbers.
            with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
                network = transformers.AutoModel.from_pretrained(self._weights_file.parent, local_files_only=True)
                return network.requires_grad_(False).eval().to(self.device)
        except Exception as error:  # noqa: BLE001  (safetensors and transformers share no base class)
            raise InputError(f"{self._weights_file}: cannot be loaded ({error}). Download it again.") from None

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        """Normalised RGB (N, 3, rows x patch, columns x patch) to float16 features (N, rows, columns, channels)."""
        reduced = self.dtype != torch.float32
        with torch.autocast(self.device.type, dtype=self.dtype if reduced else None, enabled=reduced):
            return patch_features(self.network, pixels, self.layers, self.patch).half()


def patch_features(network: nn.Module, pixels: Tensor, layers: tuple[int, ...], patch: int) -> Tensor:
    rows, columns = pixels.shape[2] // patch, pixels.shape[3] // patch
    # Layer by layer, to stop at the last one needed, and because `output_hidden_states` is not thread-safe in all
    # releases of transformers.
    states = [network.get_submodule("embeddings")(pixels)]
    for layer in range(max(layers)):
        output = network.get_submodule(f"encoder.layer.{layer}")(states[-1])
        states.append(output[0] if isinstance(output, tuple) else output)
    normalise = network.get_submodule("layernorm")
    # The class token, and any registers, come before the patches.
    tokens = torch.cat([normalise(states[layer][:, -rows * columns :]) for layer in layers], dim=2)
    return tokens.reshape(tokens.shape[0], rows, columns, -1)
