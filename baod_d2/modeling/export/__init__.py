"""A trained detector in forms that run without BAOD. TorchScript and ONNX are both traces of `graph.Graph`."""

__all__: list[str] = []
