"""`TransferPipeline`, which takes an external corpus through the same steps as X."""

from ._estimator import TransferPipeline

__all__ = ["TransferPipeline"]
