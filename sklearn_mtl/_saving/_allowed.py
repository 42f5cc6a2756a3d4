"""All that a saved file can name.

A file holds bare names, so classes can move between modules, and it has no say in what is imported.
Add a class only if its state is plain data, and a function only if it is harmless on any arguments.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from importlib import import_module
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any
from uuid import UUID

import scipy.sparse as sp
from sklearn.utils import Bunch

from .._runtime import PRIVATE_CLASSES, PRIVATE_FUNCTIONS
from ._state import stored_class

#: Classes whose instances are rebuilt from their attributes, beside the package's own in `_schema`.
#: Private ones are looked up on demand, so a move fails only the models with them.
_CLASSES = {
    "sklearn.calibration": "CalibratedClassifierCV",
    "sklearn.compose": "ColumnTransformer make_column_selector",
    "sklearn.decomposition": "PCA TruncatedSVD",
    "sklearn.feature_extraction": "DictVectorizer FeatureHasher",
    "sklearn.feature_extraction.text": """CountVectorizer HashingVectorizer TfidfTransformer
        TfidfVectorizer""",
    "sklearn.feature_selection": "SelectFromModel SelectKBest SelectPercentile VarianceThreshold",
    "sklearn.frozen": "FrozenEstimator",
    "sklearn.impute": "MissingIndicator SimpleImputer",
    "sklearn.isotonic": "IsotonicRegression",
    "sklearn.linear_model": "LogisticRegression RidgeClassifier",
    "sklearn.model_selection": """GridSearchCV GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut
        LeaveOneOut LeavePGroupsOut LeavePOut PredefinedSplit RandomizedSearchCV RepeatedKFold
        RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold StratifiedKFold
        StratifiedShuffleSplit TimeSeriesSplit""",
    "sklearn.multiclass": "OneVsRestClassifier",
    "sklearn.naive_bayes": "ComplementNB MultinomialNB",
    "sklearn.pipeline": "FeatureUnion Pipeline",
    "sklearn.preprocessing": """Binarizer FunctionTransformer LabelBinarizer LabelEncoder
        MaxAbsScaler MinMaxScaler MultiLabelBinarizer Normalizer OneHotEncoder OrdinalEncoder
        RobustScaler StandardScaler""",
    "sklearn.svm": "LinearSVC",
}

#: Functions and classes that occur as values, such as a ``score_func``. Loading never calls them.
_CONSTANTS = {
    "builtins": "bool float int object str",
    "numpy": "floating inexact integer log1p number signedinteger sqrt unsignedinteger",
    "scipy.sparse": """bsr_array bsr_matrix coo_array coo_matrix csc_array csc_matrix csr_array
        csr_matrix dia_array dia_matrix dok_array dok_matrix lil_array lil_matrix""",
    "sklearn.feature_selection": "chi2 f_classif mutual_info_classif",
    "sklearn.metrics": """accuracy_score average_precision_score balanced_accuracy_score
        brier_score_loss cohen_kappa_score coverage_error d2_brier_score d2_log_loss_score dcg_score
        f1_score fbeta_score hamming_loss hinge_loss jaccard_score
        label_ranking_average_precision_score label_ranking_loss log_loss matthews_corrcoef
        ndcg_score precision_score recall_score roc_auc_score top_k_accuracy_score zero_one_loss""",
    "sklearn.model_selection": "KFold StratifiedKFold",  # Inside the repeated splitters.
}

#: Values that are stored as their ``str``: their type, and what parses the text.
TEXTS: dict[str, tuple[type, Callable[[str], Any]]] = {
    "complex": (complex, complex),
    "date": (date, date.fromisoformat),
    "datetime": (datetime, datetime.fromisoformat),
    "decimal": (Decimal, Decimal),
    "fraction": (Fraction, Fraction),
    "path": (type(Path()), Path),
    "posix path": (PurePosixPath, PurePosixPath),
    "time": (time, time.fromisoformat),
    "windows path": (PureWindowsPath, PureWindowsPath),
    "uuid": (UUID, UUID),
}

COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}

DICTS = {"dict": dict, "Bunch": Bunch, "Counter": Counter, "OrderedDict": OrderedDict}

#: What the cells of pandas's tables can be, and the arguments that build each again.
PANDAS_CELLS: dict[str, Callable[[Any], list[Any]]] = {
    "Interval": lambda cell: [cell.left, cell.right, cell.closed],
    "Period": lambda cell: [str(cell), cell.freqstr],
    "Timedelta": lambda cell: [cell.isoformat()],
    "Timestamp": lambda cell: [cell.isoformat()],
}
PANDAS_MISSING = {"NAType": "NA", "NaTType": "NaT"}

SPARSE_LAYOUTS = {"csr": sp.csr_array, "csc": sp.csc_array}

#: The kinds of dtype that are nothing but bytes: no pointers, and no fields that could hide them.
RAW_KINDS = "biufcmMSU"


@lru_cache
def allowed_class(name: str) -> Any:
    """Return the class of this name whose instances can be saved, or None."""
    return stored_class(name) or _find(name, _CLASSES) or _find(name, PRIVATE_CLASSES)


@lru_cache
def allowed_constant(name: str) -> Any:
    """Return the function or class of this name that can be saved as a value, or None."""
    return own_metrics().get(name) or _find(name, _CONSTANTS | PRIVATE_FUNCTIONS)


def own_metrics() -> dict[str, Any]:
    metrics = import_module("sklearn_mtl.metrics")
    return {name: getattr(metrics, name) for name in [*metrics.__all__, "_thesis_figure"]}


def _find(name: str, table: dict[str, str]) -> Any:
    for module, names in table.items():
        if name in names.split():
            return getattr(import_module(module), name, None)
    return None
