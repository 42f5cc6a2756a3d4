"""The reasons that each kind of classifier has for one row's score."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._blended import KINDS, Documents, TaxonomyClassifier, with_profiles
from .._runtime import Array, MatrixLike, Sparse
from .._text import TextClassifier
from ._explanation import SimilarRow
from ._terms import class_weights, flat_weights

#: The most terms and external classes of a row that are left out in turn. Each costs a prediction.
_MOST_TERMS, _MOST_EXTERNAL = 100, 20
#: What stands between blanks or, in Chinese and Japanese, one character.
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\s\u2e80-\u9fff]+")


class LinearReasons:
    """A term's effect is its value times its weight."""

    names: Array

    def __init__(self, classifier: Any, n_terms: int, n_similar: int) -> None:
        flat_weights(classifier)
        self._classifier, self._n_terms = classifier, n_terms

    def of(self, row: MatrixLike, scores: Array, column: int) -> dict[str, Any]:
        classifier, n_features = self._classifier, len(self.names)
        borrows = hasattr(classifier, "profile_coef_")
        values = sp.csr_array(classifier._check_input(row) if borrows else row, dtype=float)
        weights, intercept = class_weights(classifier, column)
        effects = values.toarray()[0] * weights
        own, borrowed = effects[:n_features], effects[n_features:]
        parts = {"terms": float(own.sum()), "intercept": intercept}
        found = {"parts": parts, "terms": _strongest(self.names, own, self._n_terms)}
        if len(borrowed):
            parts["external corpus"] = float(borrowed.sum())
            found["external_classes"] = _strongest(_external(classifier), borrowed, self._n_terms)
        return found


class BlendReasons:
    """The parts say how far each source lifts a class above the row's average class.

    Votes and names are not linear in the terms, so a term's effect is the lift lost without it.
    """

    names: Array

    def __init__(self, classifier: TaxonomyClassifier, n_terms: int, n_similar: int) -> None:
        self._classifier, self._n_terms, self._n_similar = classifier, n_terms, n_similar
        self._evidence = classifier._scorer.evidence

    def of(self, row: MatrixLike, scores: Array, column: int) -> dict[str, Any]:
        document = self._documents(row)
        weights = self._weights(document, scores)
        lifts = self._lifts(document, weights, column)
        total: Any = sum(lifts.values())

        def losses(names: Array, without: Documents) -> list[tuple[Any, float]]:
            effects = total - sum(self._lifts(without, weights, column).values())
            return _strongest(names, effects, self._n_terms)

        found: dict[str, Any] = {"terms": [], "similar_rows": self._similar_rows(document)}
        if self._n_terms and (omissions := self._omit_terms(row, document)):
            found["terms"] = losses(*omissions)
        features, n_features = sp.csr_array(document.features), document.shape[1]
        if len(profile := _largest(features[:, n_features:], _MOST_EXTERNAL)):
            copies = document[np.zeros(len(profile), int)]
            copies = replace(copies, features=_without(features, profile + n_features))
            found["external_classes"] = losses(_external(self._classifier)[profile], copies)
            own = features.copy()
            own.data[own.indices >= n_features] = 0
            lifts = self._lifts(replace(document, features=own), weights, column)
            lifts["external corpus"] += total - sum(lifts.values())
        parts = {
            source: float(lifts[source][0]) for source in sorted(lifts, key=lambda s: -lifts[s][0])
        }
        return found | {"parts": parts | {"baseline": float(scores[column] - total[0])}}

    def _documents(self, rows: MatrixLike) -> Documents:
        return self._classifier._check_input(rows)

    def _omit_terms(self, row: MatrixLike, document: Documents) -> tuple[Array, Documents] | None:
        """Return the row's terms, and the row without each."""
        terms = sp.csr_array(document.terms)
        if not len(columns := _largest(terms, _MOST_TERMS)):
            return None
        copies = document[np.zeros(len(columns), int)]
        without = _without(terms, columns)
        without = without if sp.issparse(document.terms) else without.toarray()
        features = with_profiles(without, self._classifier._topics)
        return self.names[columns], Documents(without, copies.vectors, features)

    def _kinds(self, documents: Documents) -> Any:
        shape = len(documents), len(self._classifier.classes_)
        for name, kind in self._evidence.of(documents, self._evidence.voters(documents)):
            yield name, np.broadcast_to(kind, shape).astype(np.float64)

    def _weights(self, document: Documents, scores: Array) -> dict[str, float]:
        """Return what a unit of each kind of evidence adds to a score of this row."""
        weights = self._classifier._scorer.weights
        if self._classifier._indicator_format is not None:
            own, to_best, to_mean, _, size, _, paths = self._classifier._scorer._logistic
            direct = {"own score": own, "log size": size, "top-down score": paths}
            weights = {k: (to_best + to_mean) * w + direct.get(k, 0) for k, w in weights.items()}
        # Calibration stretches and shifts a row. With several labels it also bends it a little.
        spread = np.ptp(sum(weights[name] * kind for name, kind in self._kinds(document)))
        slope = np.ptp(scores) / spread if spread else 0.0
        return {name: slope * weight for name, weight in weights.items()}

    def _lifts(
        self, documents: Documents, weights: dict[str, float], column: int
    ) -> dict[str, Any]:
        """Return each source's lift in each row."""
        lifts: dict[str, Any] = defaultdict(float)
        for name, kind in self._kinds(documents):
            lifts[KINDS[name].source] += weights[name] * (kind[:, column] - kind.mean(axis=1))
        return lifts

    def _similar_rows(self, document: Documents) -> list[SimilarRow]:
        positions, members = self._classifier._positions, self._classifier._members
        if positions is None:
            return []
        (likeness,), (voters,) = self._evidence.voters(document)
        kept = [i for i in np.argsort(-likeness, kind="stable") if positions[voters[i]] >= 0]
        return [
            SimilarRow(
                int(positions[voters[i]]),
                float(likeness[i]),
                tuple(self._classifier.classes_[members[[voters[i]]].indices].tolist()),
                self._text(voters[i]),
            )
            for i in kept[: self._n_similar]
            if likeness[i] > 0
        ]

    def _text(self, voter: int) -> str | None:
        return None


class TextReasons(BlendReasons):
    """Whole words are left out of the text, so their n-grams and their meaning count too."""

    def __init__(self, model: TextClassifier, n_terms: int, n_similar: int) -> None:
        super().__init__(model.estimator_, n_terms, n_similar)
        self._model, self._names_of = model, defaultdict(list)
        for name, label in zip(*model._names(), strict=True):
            self._names_of[label].append(name)

    def of(self, row: MatrixLike, scores: Array, column: int) -> dict[str, Any]:
        found = super().of(row, scores, column) | {"text": row[0]}
        names = self._names_of[self._labels()[column]]
        documents = self._documents([row[0], *names])
        if names:
            likeness = (documents.terms[1:, :-1] @ documents.terms[:1, :-1].T).toarray()[:, 0]
            if documents.vectors is not None:
                likeness += documents.vectors[1:] @ documents.vectors[0]
            found["name"] = names[likeness.argmax()]
        if (familiarity := self._classifier._familiarity) is not None:
            found["familiarity"] = float(familiarity.of(documents)[0])
        return found

    def _labels(self) -> list[Any]:
        """Return the classes as the names know them."""
        classes, behind = self._model.classes_, self._model.classes
        if behind is None or classes.dtype.kind not in "iuf" or set(classes) <= set(behind):
            return classes.tolist()
        return np.asarray(behind)[classes.astype(int)].tolist()

    def _documents(self, rows: MatrixLike) -> Documents:
        return super()._documents(self._model.features_.transform(rows))

    def _omit_terms(self, row: MatrixLike, document: Documents) -> tuple[Array, Documents] | None:
        (text,) = row
        words = list(dict.fromkeys(map(str.lower, _WORD.findall(text))))[:_MOST_TERMS]

        def without(word: str) -> str:
            return _WORD.sub(lambda match: "" if match[0].lower() == word else match[0], text)

        if not words:
            return None
        return np.array(words, object), self._documents([without(word) for word in words])

    def _text(self, voter: int) -> str | None:
        return self._model._openings[voter]


def _strongest(names: Array, effects: Array, count: int) -> list[tuple[Any, float]]:
    found = np.flatnonzero(effects)
    best = found[np.argsort(-abs(effects[found]), kind="stable")[:count]]
    return list(zip(names[best].tolist(), effects[best].tolist(), strict=True))


def _external(classifier: Any) -> Array:
    """Return the external class of each column of the profiles."""
    return np.concatenate([topics.classes.astype(object) for topics in classifier._topics])


def _largest(row: Sparse, count: int) -> Array:
    """Return the columns of a row's largest values."""
    best = np.argsort(-abs(row.data), kind="stable")[: min(count, np.count_nonzero(row.data))]
    return row.indices[best]


def _without(row: Sparse, columns: Array) -> Sparse:
    """Return a copy of the row for each column, which it lacks."""
    copies = row[np.zeros(len(columns), int)]
    copies.data[copies.indices == columns.repeat(row.nnz)] = 0
    copies.eliminate_zeros()
    return copies
