"""The kinds of evidence for a class, and how far each is trusted before any row is held out.

The weights were fitted to validation rows of several data sets at once. Kinds overlap, so a
negative weight takes back what others count twice.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    #: The kinds of one source gain and lose trust together.
    source: str
    weight: float
    weight_beside_vectors: float


KINDS = {
    "own score": Kind("terms", 2.6, 1.5),
    "own score, for small classes": Kind("terms", 1.7, 0.6),
    "mean score of the ancestors": Kind("taxonomy", 2.8, 2.5),
    "score of the nearest ancestor": Kind("taxonomy", 0.3, -0.8),
    "log-probability of the path": Kind("taxonomy", 1.0, 0.7),
    "log size of the ancestors": Kind("taxonomy", -0.7, -0.4),
    "number of ancestors": Kind("taxonomy", 2.7, 1.8),
    "top-down score": Kind("taxonomy", 2.5, 1.0),
    "votes of similar rows": Kind("similar rows", -5.0, -12.0),
    "votes of the most similar rows": Kind("similar rows", 1.0, 2.5),
    "likeness of the nearest row": Kind("similar rows", 3.4, -1.0),
    "likeness of the name": Kind("names", 2.0, -4.5),
    "likeness of the ancestor's name": Kind("names", 4.0, 0.5),
    "encoded name": Kind("names", 0.0, 7.0),
    "encoded name of the ancestor": Kind("names", 0.0, 3.0),
    "centroid": Kind("encoder", 0.0, 8.0),
    "whitened centroid": Kind("encoder", 0.0, 8.5),
    "centroid of the ancestor": Kind("encoder", 0.0, 11.0),
    "kernel ridge": Kind("encoder", 0.0, 12.5),
    "log size": Kind("size", -1.5, -1.0),
    "smallness": Kind("size", 2.7, 2.0),
    "only a name": Kind("size", 3.5, 3.5),
}
