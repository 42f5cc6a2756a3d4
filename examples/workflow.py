"""
From a code list to automatic codes
===================================

Start from a code list and three examples of each code. Code what is safe, queue the rest for
review, learn from the reviewed rows, and serve the result.

The job titles are generated, and their true codes stand in for the reviewer.
"""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.frozen import FrozenEstimator

from sklearn_mtl import Hierarchy, SelectiveClassifier, TextClassifier, load, save
from sklearn_mtl.inspection import explain

#: Each code's name, and what else its titles say.
JOBS = {
    "11": "dentist, dental surgeon, orthodontist, teeth, crowns, oral health",
    "12": "nurse, nursing, ward sister, patient care, midwife, oral health",
    "21": "bus driver, coach driver, bus routes, tram, depot, passengers",
    "22": "taxi driver, taxicab, chauffeur, private hire, limousine, passengers",
    "31": "baker, bakery, bread, dough, confectioner, pastry",
    "32": "cook, chef, cooking, canteen, kitchen, pastry",
}
NAMES = {"1": "health care", "2": "transport", "3": "food"}
NAMES |= {code: phrases.split(", ")[0] for code, phrases in JOBS.items()}
RANKS = ["senior", "junior", "trainee", "head", "assistant", "night", "relief", "agency"]
rng = np.random.default_rng(0)


def titles(codes):
    phrases = (rng.choice(JOBS[code].split(", "), 2, replace=False) for code in codes)
    return np.array([f"{rng.choice(RANKS)} {a}, {b}" for a, b in phrases], object), codes


def traffic(n_rows):
    return titles(rng.choice(list(JOBS), n_rows))


def train(texts, codes, sample):
    """Fit a model, and find its safe threshold on a sample that it has not seen."""
    model = TextClassifier(Hierarchy.from_codes(NAMES), label_names=NAMES, random_state=0)
    model.fit(texts, codes)
    return SelectiveClassifier(FrozenEstimator(model), precision=0.95, back_off=True).fit(*sample)


def code_batch(coder, texts, truth):
    """Report on the automatic codes, and mark the rows that still need a full code."""
    decided = coder.decide(texts)
    is_full = decided.accepted & np.isin(decided.labels, coder.classes_)
    is_right = np.char.startswith(truth, decided.labels.astype(str))[decided.accepted]
    print(
        f"\nFull codes {is_full.mean():.0%}, coarser {(decided.accepted & ~is_full).mean():.0%}, "
        f"right {is_right.mean():.0%}"
    )
    return ~is_full


# %%
# Train on the few examples, and calibrate on a random sample of real traffic.

known_texts, known_codes = titles(np.repeat(list(JOBS), 3))
sample = traffic(400)
coder = train(known_texts, known_codes, sample)

# %%
# Code a batch. The rest goes to a reviewer, with suggestions and reasons.

texts, truth = traffic(300)
is_queued = code_batch(coder, texts, truth)
for text in texts[is_queued][:2]:
    labels, chances = coder.predict_top_k([text], 3, probabilities=True)
    print("\nSuggested:", *map("{} ({:.0%})".format, labels[0], chances[0], strict=True))
    print(explain(coder, [text]))

# %%
# Learn from the reviewed rows, and from a random few of the others: the queue holds only hard
# rows. A new model needs a new threshold.

is_reviewed = is_queued | (rng.random(len(texts)) < 0.1)
coder = train(
    np.r_[known_texts, texts[is_reviewed]], np.r_[known_codes, truth[is_reviewed]], sample
)
code_batch(coder, *traffic(300))

# %%
# Serve: load once, and predict once before the first request, which loads the compiled kernels.

with tempfile.TemporaryDirectory() as folder:
    save(coder, Path(folder) / "coder")
    served = load(Path(folder) / "coder")
    served.decide(["warm up"])
    decided = served.decide(["senior orthodontist", "where is my credit card"])
    print("Accepted:", decided.labels[decided.accepted].tolist())
    del served  # A loaded model maps its file.
