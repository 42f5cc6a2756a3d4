"""What the taxonomy-guided classifiers share: finding their classes in the hierarchy."""

from .._data import (
    NARROW_BRANCHING,
    Hierarchy,
    Labels,
    check_hierarchy,
    class_ancestors,
    label_nodes,
    learn_hierarchy,
    name_classes,
)
from .._runtime import Array, MatrixLike, Sparse
from ._fitting import BaseClassifier
from ._training import Training


class HierarchyMixin(BaseClassifier):
    """For the classifiers that have the parameters ``hierarchy`` and ``classes``."""

    hierarchy: Hierarchy | None
    classes: MatrixLike

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_hierarchy(self.hierarchy)

    def _encode(self, y: MatrixLike) -> Labels:
        return name_classes(super()._encode(y), self.classes)

    def _ancestors(self, labels: Labels) -> Sparse | None:
        if self.hierarchy is None:
            return None
        return class_ancestors(self.hierarchy, self._nodes(self.hierarchy, labels))

    def _tree_shape(self) -> dict[str, int]:
        """Return the options of a learned tree."""
        return {"branching": NARROW_BRANCHING}

    def _place_classes(self, training: Training, *, allow_cycles: bool = False) -> Array:
        """Set ``hierarchy_``, and return the node number of each class in it."""
        labels = training.labels
        self.hierarchy_ = self.hierarchy or learn_hierarchy(
            training.X,
            training.positives,
            labels.classes,
            random_state=training.random_state,
            n_jobs=training.options.n_jobs,
            **self._tree_shape(),
        )
        if not allow_cycles:
            self.hierarchy_.check_acyclic()
        return self._nodes(self.hierarchy_, labels)

    def _nodes(self, hierarchy: Hierarchy, labels: Labels) -> Array:
        return label_nodes(hierarchy, labels, are_named=self.classes is not None)
