"""`TransferPipeline`, which takes an external corpus through the same steps as X."""

from ._estimator import TransferPipeline
