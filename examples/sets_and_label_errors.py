"""
Sets of labels with MAPIE, and label errors with cleanlab
=========================================================

Both libraries work from a classifier's probabilities. Install them with
``pip install mapie cleanlab``.
"""

import numpy as np
from cleanlab.filter import find_label_issues
from mapie.classification import SplitConformalClassifier

from sklearn_mtl import TextClassifier
from sklearn_mtl.model_selection import cross_val_predict_proba

WORDS = {
    "baker": "bread dough oven pastry cakes flour",
    "cook": "soup sauce oven pastry roast grill",
    "driver": "bus route depot tickets engine tyres",
    "mechanic": "brakes repair garage clutch engine tyres",
}
rng = np.random.default_rng(0)


def generate(n_rows, n_words):
    labels = rng.choice(list(WORDS), n_rows)
    texts = [" ".join(rng.choice(WORDS[label].split(), n_words)) for label in labels]
    return np.array(texts, object), labels


# %%
# MAPIE gives each text a set that holds its true label nine times in ten.

model = TextClassifier(random_state=0).fit(*generate(60, 2))
conformal = SplitConformalClassifier(model, confidence_level=0.9, prefit=True)
conformal.conformalize(*generate(500, 2))
texts, labels = generate(500, 2)
sets = conformal.predict_set(texts)[1][..., 0]  # Rows x model.classes_.
print(f"Sets with the true label: {sets[labels[:, None] == model.classes_].mean():.0%}")
print(f"Labels in a set: {sets.sum(axis=1).mean():.2f}")

# %%
# cleanlab finds the rows whose label a model that has not seen them disputes. It takes each label
# as the number of its column. Here the first five labels are made wrong.

texts, labels = generate(200, 5)
labels[:5] = np.where(np.isin(labels[:5], ["baker", "cook"]), "driver", "cook")
probabilities, classes = cross_val_predict_proba(TextClassifier(random_state=0), texts, labels)
is_suspect = find_label_issues(classes.searchsorted(labels), probabilities, n_jobs=1)
print("Suspect rows:", np.flatnonzero(is_suspect).tolist())
