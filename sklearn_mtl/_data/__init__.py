"""Checks and containers of users' data: matrices, labels, corpora and hierarchies."""

from ._centroids import centroids, cosines, sparse_directions
from ._class_names import label_nodes, name_classes
from ._comparison import check_same_kind, encode_pair, mark_nodes
from ._corpus import Corpus, OmittedCorpus, check_corpus, n_rows, resolve_external
from ._hierarchy import (
    NARROW_BRANCHING,
    Hierarchy,
    Label,
    check_hierarchy,
    class_nodes,
    headers,
    is_padding,
    learn_hierarchy,
    level_columns,
    matching,
    plain,
    reachable,
    read_paths,
)
from ._label_sets import LabelSets, check_label_options, class_ancestors, empty_rows, implied_labels
from ._labels import (
    SPARSE_INDICATOR,
    ConcatenatedLabels,
    IndicatorFormat,
    Labels,
    LabelScoreMixin,
    NumberedLabels,
    as_labels,
    covered_members,
    encode_any_labels,
    encode_external_labels,
    encode_labels,
    row_weights,
    unboxed,
)
from ._stacking import concatenate_corpora, frame_like, holds_texts, split_rows, stack_rows
from ._validation import (
    canonical_csr,
    check_features,
    check_matrix,
    check_task_mask,
    index_problem,
    is_ready,
    make_ready,
)
