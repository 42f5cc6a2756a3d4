"""Whether a model knows a text from another domain, and how far one more row moves it.

``python -m benchmarks.confidence {domains,stability} [MODEL [ROWS]]``, with MODEL and ROWS as in
`benchmarks.selective`. Each figure is given without the external corpus, and with it.
"""

import sys

import numpy as np
from sklearn.metrics import roc_auc_score

from .corpora import PAIRS
from .selective import MODELS, SETS, new_rows, read, sources

INTENTS, CODES = SETS[:2], SETS[2:]
N_ADDED = 5


def models(model, name):
    hierarchy, names, external = sources(name)
    yield "alone", MODELS[model](hierarchy, names, None)
    yield "external", MODELS[model](hierarchy, names, external)


def domains(model="text", rows="test"):
    """Print the AUROC of the best class's probability against each set of the other domain."""
    for name in SETS:
        (X, y), (X_own, y_own) = read(name, PAIRS[name]), new_rows(name, rows)
        for variant, classifier in models(model, name):
            own = classifier.fit(X, y).predict_proba(X_own)
            accuracy = np.mean(classifier.classes_[own.argmax(axis=1)] == y_own)
            own = own.max(axis=1)
            line = f"{name:19} {variant:9} accuracy {accuracy:.1%}, confidence {own.mean():.1%}"
            for other in CODES if name in INTENTS else INTENTS:
                foreign = classifier.predict_proba(new_rows(other, rows)[0]).max(axis=1)
                is_own = np.arange(len(own) + len(foreign)) < len(own)
                line += f", {other} {roc_auc_score(is_own, np.r_[own, foreign]):.3f}"
            print(line, flush=True)


def stability(model="text", rows="test", name="naics_uksic"):
    """Print the share of predictions that change when one row is put among the training rows."""
    (X, y), X_new = read(name, PAIRS[name]), new_rows(name, rows)[0]
    (X_added, y_added), rng = new_rows(name, "train"), np.random.default_rng(0)
    for variant, classifier in models(model, name):
        before, changed = classifier.fit(X, y).predict(X_new), []
        for added, place in enumerate(rng.integers(len(y), size=N_ADDED)):
            classifier.fit(np.insert(X, place, X_added[added]), np.insert(y, place, y_added[added]))
            changed.append(np.mean(classifier.predict(X_new) != before))
        each = " ".join(f"{share:.2%}" for share in changed)
        print(f"{name:19} {variant:9} changed {np.mean(changed):.2%}: {each}", flush=True)


if __name__ == "__main__":
    {"domains": domains, "stability": stability}[sys.argv[1]](*sys.argv[2:])
