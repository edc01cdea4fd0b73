"""DINOv2 of any size, through transformers."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

from ..files import read_json
from .encoder import ENCODER_REGISTRY, Encoder


@ENCODER_REGISTRY.register()
class Dinov2Encoder(Encoder):
    def __init__(self, model: str, layers: tuple[int, ...], device: torch.device, dtype: torch.dtype) -> None:
        super().__init__(model, layers, device, dtype)
        config = read_json(self.config_file)
        self.require_layers(config["num_hidden_layers"])
        self.patch, self.channels = config["patch_size"], config["hidden_size"] * len(layers)

    @staticmethod
    def reads(config: dict[str, Any]) -> bool:
        return str(config.get("model_type")).startswith("dinov2")

    def load(self) -> nn.Module:
        import transformers

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        network: nn.Module = transformers.AutoModel.from_pretrained(self.weights_file.parent, local_files_only=True)
        return network

    def patch_features(self, pixels: Tensor) -> Tensor:
        rows, columns = pixels.shape[2] // self.patch, pixels.shape[3] // self.patch
        # Layer by layer, to stop at the last one needed, and because `output_hidden_states` is not thread-safe in all
        # releases of transformers.
        states = [self.network.get_submodule("embeddings")(pixels)]
        for layer in range(max(self.layers)):
            output = self.network.get_submodule(f"encoder.layer.{layer}")(states[-1])
            states.append(output[0] if isinstance(output, tuple) else output)
        normalise = self.network.get_submodule("layernorm")
        # The class token, and any registers, come before the patches.
        tokens = torch.cat([normalise(states[layer][:, -rows * columns :]) for layer in self.layers], dim=2)
        return tokens.reshape(tokens.shape[0], rows, columns, -1)
