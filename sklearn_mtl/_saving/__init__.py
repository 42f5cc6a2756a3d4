"""A file format for models that holds no pickle."""

from ._api import load, save

__all__ = ["load", "save"]
