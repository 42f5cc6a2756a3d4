"""What a fitted classifier has learned, and why it predicts as it does."""

from ._explaining import explain
from ._terms import top_terms

__all__ = ["explain", "top_terms"]
