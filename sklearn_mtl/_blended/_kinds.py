"""The kinds of evidence for a class, and how far each is trusted before any row is held out.

The weights were fitted to validation rows of several data sets at once. Kinds overlap, so a
negative weight takes back what others count twice.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    #: The kinds of one source gain and lose trust together.
    source: str
    #: Without vectors, and with them.
    weights: tuple[float, float]
    #: The same where names are the only rows, so that every model repeats them.
    weights_of_names: tuple[float, float]


KINDS = {
    "own score": Kind("terms", (1.5, 1.2), (3.2, 2.7)),
    "own score, for small classes": Kind("terms", (1.7, 0.6), (1.7, 0.6)),
    "share of known terms": Kind("terms", (12.5, 5.4), (22.0, 13.0)),
    "tightness": Kind("terms", (-7.5, -0.3), (-5.0, -1.0)),
    "mean score of the ancestors": Kind("taxonomy", (2.3, 1.8), (0.3, 3.0)),
    "score of the nearest ancestor": Kind("taxonomy", (-0.2, -1.3), (0.3, -0.8)),
    "log-probability of the path": Kind("taxonomy", (1.15, 1.0), (1.1, 0.6)),
    "log size of the ancestors": Kind("taxonomy", (-0.7, -0.4), (-0.7, -0.4)),
    "number of ancestors": Kind("taxonomy", (2.7, 1.8), (2.7, 1.8)),
    "top-down score": Kind("taxonomy", (5.7, 1.7), (4.0, 0.7)),
    "votes of similar rows": Kind("similar rows", (-3.2, -6.8), (-3.6, 1.0)),
    "votes of the most similar rows": Kind("similar rows", (0.4, 6.0), (2.4, 0.7)),
    "likeness of the nearest row": Kind("similar rows", (1.0, -2.4), (-6.4, -5.4)),
    "likeness of the name": Kind("names", (3.8, -3.3), (-12.5, -15.5)),
    "likeness of the ancestor's name": Kind("names", (8.0, 4.5), (3.4, -2.9)),
    "encoded name": Kind("names", (0.0, 6.9), (0.0, 6.0)),
    "encoded name of the ancestor": Kind("names", (0.0, 3.2), (0.0, 8.2)),
    "centroid": Kind("encoder", (0.0, 6.0), (0.0, 7.0)),
    "whitened centroid": Kind("encoder", (0.0, 14.9), (0.0, 5.9)),
    "centroid of the ancestor": Kind("encoder", (0.0, 8.9), (0.0, 8.9)),
    "tightness of the vectors": Kind("encoder", (0.0, -12.0), (0.0, -8.0)),
    "kernel ridge": Kind("encoder", (0.0, 15.8), (0.0, 15.9)),
    "ridge of the terms": Kind("encoder", (0.0, -18.4), (0.0, -6.7)),
    "encoded profile": Kind("external corpus", (0.0, 3.0), (0.0, 6.6)),
    "log size": Kind("size", (-1.5, -1.0), (-1.5, -1.0)),
    "smallness": Kind("size", (2.7, 2.0), (2.7, 2.0)),
    "only a name": Kind("size", (3.5, 3.5), (3.5, 3.5)),
}


def default_weights(has_vectors: bool, has_examples: bool = True) -> dict[str, float]:
    return {
        name: (kind.weights if has_examples else kind.weights_of_names)[has_vectors]
        for name, kind in KINDS.items()
    }
