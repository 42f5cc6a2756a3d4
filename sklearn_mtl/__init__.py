"""scikit-learn estimators for text classification over thousands of rare classes."""

from . import _checkpoint_folder, _saving
from . import model_selection as model_selection
from ._checkpoints import checkpoints
from ._corpus import Corpus
from ._estimate import estimate_memory
from ._flat import (
    MTLNeighborhoodClassifier,
    SSLNeighborhoodClassifier,
    STLClassifier,
    TLNeighborhoodClassifier,
)
from ._hashing import BBitMinwiseHasher, LocalitySensitiveHasher, OnePermutationHasher
from ._hierarchy import Hierarchy
from ._joint import MultiHierarchyClassifier, MultiTaskClassifier
from ._neighbors import TanimotoNeighbors
from ._pipeline import TransferPipeline
from ._recommended import AdaptiveTransferClassifier, Embedded, TaxonomyClassifier
from ._repair import TaxonomyFlattener, TaxonomyRewirer
from ._saving import _unpickle as _unpickle
from ._saving import load, save
from ._selective import SelectiveClassifier
from ._stacking import concatenate_corpora
from ._structured import HierarchicalSVC, OrthogonalTransferClassifier
from ._taxonomy import (
    HierarchicalBayesClassifier,
    HierCostClassifier,
    RecursiveRegularizationClassifier,
)
from ._text import NgramVectorizer, SentenceEncoder
from ._thresholds import SCutClassifier
from ._top_down import TopDownClassifier
from ._tuning import MTLNeighborhoodClassifierCV, STLClassifierCV, TLNeighborhoodClassifierCV
from ._version import __version__ as __version__
from ._wrapping import predict_top_k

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
_checkpoint_folder.register(globals()[name] for name in __all__)
