"""Stored models: a file format that holds no pickle, and the versions of files and pickles."""

from ._api import load, save
from ._checkpoints import checkpoints, repeatable, resume
from ._pickling import _unpickle, register
