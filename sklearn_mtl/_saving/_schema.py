"""What stored models hold, and how that has changed. It serves `save` and pickles alike.

docs/architecture.rst says how to add a line. No line names a module: moving a class needs none.
"""

import numpy as np

from .._data import LabelSets
from ._changes import Added, AddedParameter, Change, Converted, Removed, Renamed, State

_LINEAR = """HierCostClassifier MTLNeighborhoodClassifier MTLNeighborhoodClassifierCV
    MultiTaskClassifier RecursiveRegularizationClassifier SSLNeighborhoodClassifier STLClassifier
    STLClassifierCV TLNeighborhoodClassifier TLNeighborhoodClassifierCV"""
_TRAINED = f"""{_LINEAR} AdaptiveTransferClassifier HierarchicalBayesClassifier HierarchicalSVC
    MultiHierarchyClassifier OrthogonalTransferClassifier TaxonomyClassifier TopDownClassifier"""
_COUPLED_SEARCHES = "MTLNeighborhoodClassifierCV TLNeighborhoodClassifierCV"
_THRESHOLDED = "AdaptiveTransferClassifier SCutClassifier TaxonomyClassifier"
_LABELS = "classes_ _indicator_format _label_sets n_features_in_"
_UNIT_FREE = f"{_LABELS} _takes_proportions"
_WEIGHTS = f"{_LABELS} coef_ intercept_"
_NODE_WEIGHTS = f"{_LABELS} _factor _node_coef _node_intercept"

#: Each class that is stored by its attributes, and those without which it cannot predict.
#: An estimator's parameters and a dataclass's fields go without saying.
STORED = dict.fromkeys(_LINEAR.split(), _WEIGHTS) | {
    "AdaptiveTransferClassifier": f"{_UNIT_FREE} _coef _link _tempering _topics intercept_",
    "HierarchicalBayesClassifier": f"{_WEIGHTS} multi_class_",
    "HierarchicalSVC": _NODE_WEIGHTS,
    "MultiHierarchyClassifier": f"{_WEIGHTS} class_hierarchies_ hierarchies_",
    "OrthogonalTransferClassifier": f"{_NODE_WEIGHTS} _paths _starts",
    "SCutClassifier": "classes_ _indicator_format _label_sets estimator_ thresholds_",
    "SelectiveClassifier": "_calibration _codes estimator_ threshold_",
    "TaxonomyClassifier": f"""{_UNIT_FREE} _familiarity _n_dimensions _scorer _topics
        evidence_weights_""",
    "TaxonomyFlattener": "estimator_ hierarchy_",
    "TaxonomyRewirer": "estimator_ hierarchy_",
    "TextClassifier": "estimator_ features_",
    "TopDownClassifier": f"{_UNIT_FREE} _detector _model",
    "TransferPipeline": "",
    # Transformers
    "BBitMinwiseHasher": "n_features_in_ key_",
    "LocalitySensitiveHasher": "n_features_in_ _heads _links columns_",
    "NgramVectorizer": "_analysis _vocabulary idf_ n_samples_fit_",
    "OnePermutationHasher": "n_features_in_ key_",
    "SentenceEncoder": "digest_ n_features_out_ revision_",
    "TanimotoNeighbors": "n_features_in_ _references n_samples_fit_",
    # Parameters
    "ConcatenatedLabels": "",
    "Corpus": "X y",
    "Labels": "",
    "OmittedCorpus": "",
    "RankingScorer": "",
    "RareClassKFold": "keep_classes n_splits random_state shuffle",
    # Parts of fitted models
    "Codes": "",
    "EncoderAdapter": "encoder_ n_features_out_",
    "Evidence": """_ancestor_sizes _ancestors _ballots _lineage _means _names _nearest _own
        _path_sharpness _paths _smallness _tightness _vectors _vocabularies _vote_powers _voters
        is_only_named log_sizes""",
    "Familiarity": "",
    "IndicatorFormat": "",
    "LabelSets": "",
    "Model": "",
    "Names": "",
    "Paths": "",
    "References": "X binary columns norms sparse",
    "Remains": "",
    "Scorer": """_is_multi_label _is_normalised _link _logistic _sharpening _tempering _thresholds
        evidence weights""",
    "TextFeatures": "characters_ encoder_ words_",
    "Topics": "",
    "Tree": "",
    "VectorModels": "",
    "Vocabulary": "",
}

#: The classes that are stored as the arguments of their constructors, which only ever gain some.
CONSTRUCTED = ("Edit", "Hierarchy")


def _named_weights(scorer: State) -> dict[str, float]:
    kinds = """own score; own score, for small classes; mean score of the ancestors; score of the
        nearest ancestor; log-probability of the path; votes of similar rows; votes of the most
        similar rows; log size; smallness; log size of the ancestors; number of ancestors"""
    weights = dict(
        zip(" ".join(kinds.split()).split("; "), scorer["weights"].tolist(), strict=True)
    )
    return weights | {"log size": weights["log size"] - 0.5}


#: The changes that lead to each version, in order. Releases 0.1.0 and 0.2.0 wrote version 1.
MIGRATIONS: dict[int, list[Change]] = {
    2: [  # 0.3.0
        Removed("References", "_transposed"),
        Added(f"{_TRAINED} SCutClassifier", "_label_sets", LabelSets()),
        Removed("HierarchicalSVC OrthogonalTransferClassifier TopDownClassifier", "_stages"),
        Removed("AdaptiveTransferClassifier TaxonomyClassifier", "_stages"),
        AddedParameter("HierarchicalSVC OrthogonalTransferClassifier", "classes", None),
        Added(_TRAINED, "alpha_", lambda s: s["alpha"]),
        Added(
            _TRAINED,
            "intercept_scaling_",
            lambda s: s.get("intercept_scaling", 1.0) * s.get("fit_intercept", True),
        ),
        Added(f"STLClassifierCV {_COUPLED_SEARCHES}", "alphas_", lambda s: np.array(s["alphas"])),
        Added(_COUPLED_SEARCHES, "alpha_stars_", lambda s: np.array(s["alpha_stars"])),
        AddedParameter(_THRESHOLDED, "average", "macro"),
        AddedParameter(_THRESHOLDED, "min_labels", None),
        AddedParameter(_THRESHOLDED, "max_labels", None),
        Added(
            "AdaptiveTransferClassifier TaxonomyClassifier TopDownClassifier",
            "_takes_proportions",
            False,
        ),
        Added("Topics", "temperature", 4.0),
        Added("Topics", "size", 100),
        Renamed("AdaptiveTransferClassifier", "coef_", "_coef"),
        Added("AdaptiveTransferClassifier", "_tempering", None),
        Added("AdaptiveTransferClassifier Scorer", "_link", np.array([1.0, 0.0, 0.0, 1.0])),
        Added("AdaptiveTransferClassifier", "_threshold", 0.0),
        Added("TaxonomyClassifier", "_n_dimensions", None),
        Added("TaxonomyClassifier", "_familiarity", None),
        Added("TaxonomyClassifier", "_positions", None),
        Added("TaxonomyClassifier", "_members", None),
        Removed("Evidence", "_n_features"),
        Added("Evidence", "_names", None),
        Added("Evidence", "_paths", None),
        Added("Evidence", "_tightness", None),
        Added("Evidence", "_vectors", None),
        Added("Evidence", "_vocabularies", None),
        Added("Evidence", "_vote_powers", (2, 4)),
        Added("Evidence", "_path_sharpness", 3.0),
        Added("Evidence", "is_only_named", lambda s: np.zeros(len(s["log_sizes"]), bool)),
        Added("Scorer", "_is_normalised", False),
        Added("Scorer", "_sharpening", None),
        Converted("Scorer", "_logistic", lambda s: np.r_[s["_logistic"], 0, 0, 0]),
        Converted("Scorer", "weights", _named_weights),
    ],
}

VERSION = max(MIGRATIONS)

#: What pickles of version 1 import. Later ones name no module, so this is complete.
OLD_PATHS = {
    "_corpus": "Corpus OmittedCorpus",
    "_flat._multi_task": "MTLNeighborhoodClassifier",
    "_flat._semi_supervised": "SSLNeighborhoodClassifier",
    "_flat._single_task": "STLClassifier",
    "_flat._transfer": "TLNeighborhoodClassifier",
    "_hashing._minwise": "BBitMinwiseHasher OnePermutationHasher",
    "_hashing._sampling": "LocalitySensitiveHasher",
    "_hierarchy._graph": "Hierarchy",
    "_joint._multi_hierarchy": "MultiHierarchyClassifier",
    "_joint._multi_task": "MultiTaskClassifier",
    "_labels": "ConcatenatedLabels IndicatorFormat Labels",
    "_neighbors._estimator": "TanimotoNeighbors",
    "_neighbors._search": "References",
    "_pipeline": "TransferPipeline",
    "_recommended._adaptive": "AdaptiveTransferClassifier",
    "_recommended._evidence": "Evidence",
    "_recommended._scorer": "Scorer",
    "_recommended._taxonomy": "TaxonomyClassifier",
    "_recommended._topics": "Topics",
    "_repair._draft": "Edit",
    "_repair._flattener": "TaxonomyFlattener",
    "_repair._rewirer": "TaxonomyRewirer",
    "_structured._orthogonal": "OrthogonalTransferClassifier",
    "_structured._svc": "HierarchicalSVC",
    "_taxonomy._bayes": "HierarchicalBayesClassifier",
    "_taxonomy._hier_cost": "HierCostClassifier",
    "_taxonomy._recursive": "RecursiveRegularizationClassifier",
    "_thresholds": "SCutClassifier",
    "_top_down._estimator": "TopDownClassifier",
    "_top_down._model": "Model",
    "_top_down._tree": "Tree",
    "_tuning._neighborhood": "MTLNeighborhoodClassifierCV TLNeighborhoodClassifierCV",
    "_tuning._single_task": "STLClassifierCV",
    "metrics._flat": "lshtc_macro_f1_score macro_mcc_score",
    "metrics._hierarchical": """hierarchical_f1_score hierarchical_precision_score
        hierarchical_recall_score lca_f1_score tree_error""",
}
