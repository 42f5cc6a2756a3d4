"""Generated job titles in a small taxonomy."""

import numpy as np

from sklearn_mtl import Hierarchy

TRADES = {
    "11": "baker bread cakes dough pastry",
    "12": "butcher meat sausages beef poultry",
    "21": "plumber pipes drains taps boilers",
    "22": "roofer tiles slates gutters chimneys",
    "31": "dentist teeth gums fillings crowns",
    "32": "optician lenses glasses frames eyesight",
}
NAMES = {code: words.split()[0] for code, words in TRADES.items()}
HIERARCHY = Hierarchy.from_edges([(code[0], code) for code in TRADES], names=NAMES)
RANKS = ["senior", "junior", "trainee", "head", "assistant"]


def titles(n_each, seed=0):
    rng, labels = np.random.default_rng(seed), list(TRADES) * n_each
    words = ([rng.choice(RANKS), *rng.choice(TRADES[code].split(), 2, False)] for code in labels)
    return [" ".join(own) for own in words], labels


class Letters:
    """An encoder that counts letters."""

    def encode(self, texts):
        return np.array([[text.count(chr(c)) for c in range(97, 123)] for text in texts], float)
