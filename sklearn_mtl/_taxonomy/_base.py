"""What the taxonomy-guided classifiers share: finding their classes in the hierarchy."""

from .._flat import FlatClassifier, Training
from .._hierarchy import Hierarchy
from .._hierarchy._learning import class_nodes, learn_hierarchy
from .._labels import Labels, name_columns
from .._typing import Array, MatrixLike

#: Children of a node in a learned tree. Siblings lend each other strength, so they must be alike.
_BRANCHING = 8


class TaxonomyGuidedClassifier(FlatClassifier):
    """Base class. Subclasses have the parameters ``hierarchy`` and ``classes``."""

    hierarchy: Hierarchy | None
    classes: MatrixLike

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not isinstance(self.hierarchy, Hierarchy | None):
            raise ValueError(
                f"hierarchy must be a Hierarchy or None; got {type(self.hierarchy).__name__}. "
                "Build one with Hierarchy.from_edges or Hierarchy.from_paths."
            )

    def _encode(self, y: MatrixLike) -> Labels:
        return name_columns(super()._encode(y), self.classes)

    def _place_classes(self, training: Training) -> Array:
        """Set ``hierarchy_``, and return the node number of each class in it."""
        labels = training.labels
        self.hierarchy_ = self.hierarchy or learn_hierarchy(
            training.X,
            training.positives,
            labels.classes,
            branching=_BRANCHING,
            random_state=training.random_state,
        )
        try:
            return class_nodes(self.hierarchy_, labels.classes)
        except ValueError as error:
            if labels.indicator_format is not None and self.classes is None:
                raise ValueError(f"{error} Name the columns of y with classes=.") from None
            raise
