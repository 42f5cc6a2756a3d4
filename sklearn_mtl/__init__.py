"""scikit-learn estimators for text classification over thousands of rare classes."""

from . import _saving
from . import model_selection as model_selection
from ._base import predict_top_k
from ._blended import AdaptiveTransferClassifier, Embedded, TaxonomyClassifier
from ._data import Corpus, Hierarchy, concatenate_corpora
from ._flat import (
    MTLNeighborhoodClassifier,
    MTLNeighborhoodClassifierCV,
    MultiHierarchyClassifier,
    MultiTaskClassifier,
    SSLNeighborhoodClassifier,
    STLClassifier,
    STLClassifierCV,
    TLNeighborhoodClassifier,
    TLNeighborhoodClassifierCV,
    estimate_memory,
)
from ._hierarchical import (
    HierarchicalBayesClassifier,
    HierarchicalSVC,
    HierCostClassifier,
    OrthogonalTransferClassifier,
    RecursiveRegularizationClassifier,
    TaxonomyFlattener,
    TaxonomyRewirer,
    TopDownClassifier,
)
from ._runtime import __version__ as __version__
from ._saving import _unpickle as _unpickle
from ._saving import checkpoints, load, save
from ._similarity import (
    BBitMinwiseHasher,
    LocalitySensitiveHasher,
    OnePermutationHasher,
    TanimotoNeighbors,
)
from ._text import NgramVectorizer, SentenceEncoder, TextClassifier
from ._wrappers import SCutClassifier, SelectiveClassifier, TransferPipeline

__all__ = [
    "AdaptiveTransferClassifier",
    "BBitMinwiseHasher",
    "Corpus",
    "Embedded",
    "HierCostClassifier",
    "HierarchicalBayesClassifier",
    "HierarchicalSVC",
    "Hierarchy",
    "LocalitySensitiveHasher",
    "MTLNeighborhoodClassifier",
    "MTLNeighborhoodClassifierCV",
    "MultiHierarchyClassifier",
    "MultiTaskClassifier",
    "NgramVectorizer",
    "OnePermutationHasher",
    "OrthogonalTransferClassifier",
    "RecursiveRegularizationClassifier",
    "SCutClassifier",
    "SSLNeighborhoodClassifier",
    "STLClassifier",
    "STLClassifierCV",
    "SelectiveClassifier",
    "SentenceEncoder",
    "TLNeighborhoodClassifier",
    "TLNeighborhoodClassifierCV",
    "TanimotoNeighbors",
    "TaxonomyClassifier",
    "TaxonomyFlattener",
    "TaxonomyRewirer",
    "TextClassifier",
    "TopDownClassifier",
    "TransferPipeline",
    "checkpoints",
    "concatenate_corpora",
    "estimate_memory",
    "load",
    "predict_top_k",
    "save",
]

_saving.register()
