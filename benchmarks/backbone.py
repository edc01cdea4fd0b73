"""The frozen backbone's FLOP/s, decoding included, against a large matrix product on the same cores and precision."""

import statistics
import tempfile

from common import real_data, report, seconds


def flops_of(config, tokens):
    width, layers = config.hidden_size, config.num_hidden_layers
    linear, attention = (4 + 2 * config.mlp_ratio) * width**2 * tokens, 2 * tokens**2 * width
    return 2 * (layers * (linear + attention) + 3 * config.patch_size**2 * width * tokens)


def main():
    import torch

    from baod_d2 import load_config
    from baod_d2.formats.images.grid import patch_grid
    from baod_d2.formats.images.reading import inspect_image
    from baod_d2.modeling.features import open_features

    images = [inspect_image(str(path))[0] for path in sorted(real_data("VOC2007/JPEGImages").iterdir())[:16]]
    with tempfile.TemporaryDirectory() as cache:
        features = open_features(load_config("baod.yaml", ["MODEL.DEVICE", "cpu", "BAOD.CACHE.DIR", cache]))
        grids = [patch_grid(image.height, image.width, features.patches) for image in images]
        work = sum(flops_of(features.encoder.network.config, rows * columns + 1) for rows, columns in grids)
        matrix = torch.randn(4096, 4096).to(features.encoder.dtype)
        # In turns, since a shared machine's speed drifts.
        turns = [(seconds(lambda: features.get(images)), seconds(lambda: matrix @ matrix)) for _ in range(5)]
    ours, product = map(statistics.median, zip(*turns, strict=True))
    report(f"backbone in {matrix.dtype}", work / ours / 1e9, 2 * 4096**3 / product / 1e9, "GFLOP/s")


if __name__ == "__main__":
    main()
