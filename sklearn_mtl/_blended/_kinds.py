"""The kinds of evidence for a class, and how far each is trusted before any row is held out.

The weights were fitted to validation rows of several data sets at once.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    #: The kinds of one source gain and lose trust together.
    source: str
    weight: float
    weight_beside_vectors: float


KINDS = {
    "own score": Kind("terms", 2.4, 1.3),
    "own score, for small classes": Kind("terms", 1.5, 0.0),
    "mean score of the ancestors": Kind("taxonomy", 3.0, 2.5),
    "score of the nearest ancestor": Kind("taxonomy", 0.5, 0.0),
    "log-probability of the path": Kind("taxonomy", 0.8, 0.7),
    "log size of the ancestors": Kind("taxonomy", -0.6, -0.3),
    "number of ancestors": Kind("taxonomy", 2.2, 2.0),
    "votes of similar rows": Kind("similar rows", 0.0, -8.0),
    "votes of the most similar rows": Kind("similar rows", 1.0, 3.0),
    "likeness of the nearest row": Kind("similar rows", 4.0, 2.0),
    "likeness of the name": Kind("names", 4.0, -2.0),
    "likeness of the ancestor's name": Kind("names", 0.0, 0.0),
    "encoded name": Kind("names", 0.0, 5.5),
    "encoded name of the ancestor": Kind("names", 0.0, 4.0),
    "centroid": Kind("encoder", 0.0, 7.5),
    "whitened centroid": Kind("encoder", 0.0, 7.5),
    "centroid of the ancestor": Kind("encoder", 0.0, 10.0),
    "kernel ridge": Kind("encoder", 0.0, 10.5),
    "log size": Kind("size", -1.0, -1.0),
    "smallness": Kind("size", 3.0, 3.0),
    "only a name": Kind("size", 0.0, 0.0),
}
