"""Models that suggest: anything that turns an image into detections, such as the one that `--start-from` names."""

__all__: list[str] = []
