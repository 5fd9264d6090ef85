"""The folders that ship with modsel: inside the package in a wheel, above it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def _shipped(name: str) -> Path:
    inside = PACKAGE / name
    return inside if inside.is_dir() else PACKAGE.parents[1] / name


ANALYSES = _shipped("analyses")
REFERENCE_OUTPUTS = _shipped("reference_outputs")
