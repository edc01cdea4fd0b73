import re
from pathlib import Path

from setuptools import find_packages, setup

ROOT = Path(__file__).resolve().parent
[VERSION] = re.findall(r'__version__ = "(.*)"', (ROOT / "baod_d2" / "__init__.py").read_text(encoding="utf-8"))

setup(
    name="baod-d2",
    version=VERSION,
    description="Budget-aware object detection for Detectron2: which images get which annotation",
    long_description=(ROOT / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=[
        *find_packages(include=["baod_d2*"]),
        "baod_d2.configs",
        "baod_d2.configs.baselines",
        "baod_d2.configs.paper",
        "baod_d2.configs.studies",
        "baod_d2.report.templates",
    ],
    package_dir={"baod_d2.configs": "configs"},
    package_data={
        "": ["*.yaml", "*.html", "*.txt", "starters/*.pth", "py.typed"],
        "baod_d2.server": ["page/*.*", "page/*/*"],
    },
    # Detectron2 is missing on purpose: it is not on PyPI, so pip could not resolve it. See the README.
    install_requires=[
        "anyio>=4.2",
        "av>=17",
        "cloudpickle>=3",
        "defusedxml>=0.7",
        "fastapi>=0.115",
        "filelock>=3.12",
        "highspy>=1.8",
        "imagecodecs>=2024.6.1",
        "jinja2>=3.1",
        "matplotlib>=3.8",
        "numpy>=1.26",
        "opencv-python>=4.8",
        "onnx>=1.16",
        "onnxruntime>=1.18",
        "pillow>=10",
        "pillow-heif>=1",
        "psutil>=5.9",
        "pulp>=3.3,<5",
        "pycocotools>=2.0.7",
        "pydantic>=2.7",
        "pyyaml>=6",
        "rich>=13",
        "scikit-learn>=1.4",
        "scipy>=1.11",
        "tifffile>=2024.8.30",
        "torch>=2.4",
        "torchvision>=0.19",
        "transformers>=4.56,<6",
        "uvicorn>=0.30",
        "yacs>=0.1.8",
    ],
    extras_require={
        "cvat": ["cvat-sdk>=2.48,<3"],
        "label-studio": ["httpx>=0.25"],
        "onnx": [],  # It is always installed now; the name stays for those who ask for it.
        "timm": ["timm>=1.0.16"],
    },
    entry_points={"console_scripts": ["baod = baod_d2.cli:main"]},
)
