"""SentenceEncoder on tiny models against NumPy, and on a real one; `as_encoder` on any object."""

import copy
import os
import pickle
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime.quantization import quantize_dynamic
from safetensors.numpy import save_file
from sklearn.base import clone
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, Normalizer, normalize

from sklearn_mtl import SentenceEncoder, load, save
from sklearn_mtl._text._encoder import _files, _model, _tokens
from sklearn_mtl._text._encoder._adapter import as_encoder
from sklearn_mtl._text._encoder._cache import CACHE, VectorCache

from ..fitted_models import SAVED
from ..tiny_encoder import (
    POSITIONS,
    TOKENS,
    WIDTH,
    graph,
    token_vectors,
    weights,
    write_json,
    write_model,
)

TINY = SAVED / "encoder"
_rng = np.random.default_rng(0)
TEXTS = [" ".join(_rng.choice(TOKENS[4:], n)) for n in [1, 2, 3, 3, 3, 7, 7, 12, 21, 22, 23, 90]]


def expected(texts=TEXTS, pool=lambda tokens: tokens.mean(axis=0), **options):
    return normalize([pool(token_vectors(text, **options)) for text in texts])


def assert_exact(folder, vectors, texts=TEXTS, **params):
    actual = SentenceEncoder(folder, quantize=False, **params).fit_transform(texts)
    assert_allclose(actual, vectors, atol=2e-6)


def modules(*kinds):
    return [
        {"type": f"sentence_transformers.models.{kind}", "path": f"{i}_{kind}" if i else ""}
        for i, kind in enumerate(["Transformer", "Pooling", *kinds])
    ]


def describe(folder, *kinds, pooling=None, general=None, **transformer):
    """Write the files of sentence-transformers."""
    files = {
        "modules.json": modules(*kinds),
        "1_Pooling/config.json": pooling or {"pooling_mode": "mean"},
        "sentence_bert_config.json": transformer,
        "config_sentence_transformers.json": general or {},
    }
    return write_json(folder, files)


def card(folder, origin):
    (folder / "README.md").write_text(
        f"---\nbase_model: {origin}\nlibrary_name: transformers.js\n---\n"
    )


@pytest.fixture
def folder(tmp_path):
    return write_model(tmp_path / "model")


@pytest.fixture(autouse=True)
def empty_cache():
    CACHE.clear()


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach a model."""
    texts, encode = [], _model.SentenceModel.encode

    def spy(self, batch, n_jobs):
        texts.extend(batch)
        return encode(self, batch, n_jobs)

    monkeypatch.setattr(_model.SentenceModel, "encode", spy)
    return texts


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for huggingface.co, with the commits under ``tmp_path/hub/owner/name``."""
    requests = []

    def snapshot_download(name, revision, allow_patterns, **_):
        requests.append(name)
        commit = revision or max(path.name for path in (tmp_path / "hub" / name).iterdir())
        source, target = (tmp_path / side / name / commit for side in ("hub", "local"))
        for file in (file for pattern in allow_patterns for file in source.glob(pattern)):
            (path := target / file.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, path)
        return str(target)

    monkeypatch.setattr(_files, "snapshot_download", snapshot_download)
    monkeypatch.setattr(_files, "_downloaded", {})
    return requests


# The model's own settings


def test_a_plain_transformer_is_averaged_over_all_its_positions(folder):
    assert_exact(folder, expected())


POOLINGS = {
    "cls_token": lambda tokens: tokens[0],
    "max_tokens": lambda tokens: tokens.max(axis=0),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=0) / np.sqrt(len(tokens)),
    "weightedmean_tokens": lambda tokens: np.arange(1, len(tokens) + 1) @ tokens,
    "lasttoken": lambda tokens: tokens[-1],
}


@pytest.mark.parametrize("flag", POOLINGS)
def test_pooling(folder, flag):
    describe(folder, pooling={f"pooling_mode_{flag}": True, "pooling_mode_mean_tokens": False})
    assert_exact(folder, expected(pool=POOLINGS[flag]))
    assert_exact(folder, expected(), pooling="mean")


def test_several_poolings_are_joined(folder):
    describe(folder, pooling={"pooling_mode": ["mean_sqrt_len_tokens", "cls"]})
    assert_exact(folder, expected(pool=lambda t: np.r_[t.sum(axis=0) / len(t) ** 0.5, t[0]]))


def test_length_limit_and_case(folder):
    describe(folder, max_seq_length=8, do_lower_case=True)
    assert_exact(folder, expected(limit=8), [text.upper() for text in TEXTS])
    assert_exact(folder, expected(limit=20), max_length=20)


@pytest.mark.parametrize(("stated", "limit"), [(10, 10), (10**30, POSITIONS)])
def test_length_limit_of_the_tokenizer(folder, stated, limit):
    write_json(folder, {"tokenizer_config.json": {"model_max_length": stated}})
    assert_exact(folder, expected(limit=limit))


@pytest.mark.parametrize("is_pooled", [True, False])
def test_prefix(folder, is_pooled):
    general = {"prompts": {"a": "w1 ", "b": "query "}, "default_prompt_name": "b"}
    describe(folder, general=general, pooling={"include_prompt": is_pooled})
    start = 0 if is_pooled else 2
    assert_exact(folder, expected([f"query {t}" for t in TEXTS], lambda t: t[start:].mean(axis=0)))
    assert_exact(folder, expected(), prefix="")


def test_dense_layers_and_truncation(folder):
    describe(folder, "Normalize", "Dense", general={"truncate_dim": 4})
    w, b = weights(1)["mix"][:5], weights(1)["last"][0, :5]
    tanh = {"activation_function": "torch.nn.modules.activation.Tanh"}
    write_json(folder, {"3_Dense/config.json": tanh})
    with pytest.raises(ValueError, match="pickled weights are not read"):
        SentenceEncoder(folder).fit()
    save_file({"linear.weight": w, "linear.bias": b}, folder / "3_Dense/model.safetensors")
    assert_exact(folder, normalize(np.tanh(expected() @ w.T + b)[:, :4]))
    write_json(folder, {"3_Dense/config.json": {"activation_function": "mine.Tanh"}})
    with pytest.raises(ValueError, match="cannot run the dense layer"):
        SentenceEncoder(folder).fit()


@pytest.mark.parametrize("kind", ["custom.Normalize", "sentence_transformers.models.LSTM"])
def test_other_modules_are_refused(folder, kind):
    write_json(describe(folder), {"modules.json": [*modules(), {"type": kind, "path": "2_X"}]})
    with pytest.raises(ValueError, match=f"{kind}. SentenceEncoder runs only"):
        SentenceEncoder(folder).fit()


def test_a_bare_conversion_in_a_folder_is_not_guessed_at(folder, hub):
    card(folder, "owner/original")
    with pytest.raises(ValueError, match="lacks the pooling settings of owner/original"):
        SentenceEncoder(folder).fit()
    assert_exact(folder, expected(pool=lambda tokens: tokens[0]), pooling="cls")
    assert hub == []


def test_weights_in_a_file_of_their_own(folder):
    options = {"save_as_external_data": True, "location": "model.onnx_data", "size_threshold": 99}
    onnx.save(graph(weights()), folder / "model.onnx", **options)
    encoder = SentenceEncoder(folder).fit()
    assert_allclose(encoder.transform(TEXTS), expected(), atol=2e-6)
    (data := folder / "model.onnx_data").write_bytes(data.read_bytes()[4:] + bytes(4))
    with pytest.raises(ValueError, match="other weights"):
        encoder.transform(TEXTS)


# Integer products and batches


@pytest.mark.parametrize("opset", [11, 18])
def test_integer_products_are_close(tmp_path, opset):
    vectors = SentenceEncoder(write_model(tmp_path, graph(weights(), opset))).transform(TEXTS)
    assert 1e-4 < np.abs(vectors - expected()).max() < 0.03


def test_a_model_that_rounding_would_spoil_stays_exact(tmp_path):
    arrays = weights()
    arrays["words"][:, 0], arrays["mix"][0] = 1000, 0  # One large feature takes up all the range.
    write_model(tmp_path, graph(arrays))
    assert_exact(tmp_path, SentenceEncoder(tmp_path).transform(TEXTS))


@given(st.lists(st.sampled_from(TEXTS), min_size=1), st.sampled_from([None, 1, 3]))
def test_a_vector_depends_on_neither_batch_nor_threads(texts, n_jobs):
    CACHE.clear()
    alone = [SentenceEncoder(TINY).transform([text])[0] for text in texts]
    CACHE.clear()
    assert_array_equal(SentenceEncoder(TINY, n_jobs=n_jobs).transform(texts), alone)


def test_a_graph_with_ranges_for_a_batch_gets_one_text_at_a_time(folder):
    quantize_dynamic(TINY / "model.onnx", folder / "model.onnx", op_types_to_quantize=["MatMul"])
    together = SentenceEncoder(folder).transform(TEXTS)
    CACHE.clear()
    assert_array_equal([SentenceEncoder(folder).transform([text])[0] for text in TEXTS], together)


def test_many_batches_and_chunks(monkeypatch):
    monkeypatch.setattr(_model, "_CHUNK", 150)
    texts = [f"w{i % 40} w{i // 40}" for i in range(400)]
    assert_exact(TINY, expected(texts), texts, n_jobs=2)


# Input


def test_blank_and_missing_texts_are_zero():
    column = pd.DataFrame({"text": ["w1", None, "", " \n", np.nan, "日本語 \ud800"]}, dtype=object)
    vectors = SentenceEncoder(TINY, quantize=False).transform(column)
    assert vectors.dtype == np.float32
    assert_allclose(vectors[[0, 5]], expected(["w1", "? ?"]), atol=2e-6)
    assert not vectors[1:5].any()
    assert SentenceEncoder(TINY).transform([]).shape == (0, WIDTH)
    with pytest.raises(TypeError, match="row 1 is of type int"):
        SentenceEncoder(TINY).transform(["w1", 2])


def test_only_the_start_of_a_long_text_is_tokenised(monkeypatch):
    lengths, encode = [], _tokens.Tokenizer._encode
    spy = lambda self, text: lengths.append(len(text)) or encode(self, text)  # noqa: E731
    monkeypatch.setattr(_tokens.Tokenizer, "_encode", spy)
    assert_exact(TINY, expected(TEXTS[-1:]), [f"{TEXTS[-1]} " * 10_000])
    assert max(lengths) < 1000


@given(st.integers(0, 4000))
def test_the_cut_loses_no_token(gap):
    text = "w1 " * (POSITIONS - 3) + " " * gap + "w23 w4" + " " * 1000
    assert_exact(TINY, expected([text]), [text])


def test_pandas_output():
    table = SentenceEncoder(TINY).set_output(transform="pandas").transform(pd.Series(["w1"], [7]))
    assert (table.index[0], table.columns[-1]) == (7, f"sentenceencoder{WIDTH - 1}")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"model": None}, "model must be"),
        ({"prefix": 1}, "prefix must be"),
        ({"pooling": "sum"}, "pooling must be"),
        ({"max_length": 2}, "no room"),
        ({"max_length": 25}, "has 24 positions"),
        ({"quantize": "no"}, "quantize must be"),
        ({"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        SentenceEncoder(TINY).set_params(**params).fit()


@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json", "config.json"])
def test_a_damaged_file_is_named(folder, name):
    (folder / name).write_text("{damaged")
    with pytest.raises(ValueError, match=name):
        SentenceEncoder(folder).fit()


@pytest.mark.parametrize("name", ["model.onnx", "tokenizer.json"])
def test_a_missing_file_is_named(folder, name):
    (folder / name).unlink()
    with pytest.raises(FileNotFoundError, match=name):
        SentenceEncoder(folder).fit()


def test_the_package_needs_no_extra_and_says_when_it_does():
    code = """
import sys, sklearn_mtl
assert not {"huggingface_hub", "onnx", "onnxruntime", "tokenizers"} & sys.modules.keys()
sys.modules["huggingface_hub"] = None
sklearn_mtl.SentenceEncoder("owner/name").fit()
"""
    errors = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert "needs huggingface_hub: pip install 'sklearn-mtl[encoder]'." in errors.splitlines()[-1]


# The cache


def test_a_search_encodes_each_text_once(encoded):
    pipeline = make_pipeline(SentenceEncoder(TINY), RidgeClassifier())
    search = GridSearchCV(pipeline, {"ridgeclassifier__alpha": [1, 2]}, cv=2, error_score="raise")
    search.fit(TEXTS * 2, [0, 1] * len(TEXTS)).predict(TEXTS)
    assert sorted(encoded) == sorted(TEXTS)


def test_results_can_be_changed_and_are_not_stored():
    encoder = SentenceEncoder(TINY).fit()
    before, vectors = pickle.dumps(encoder), encoder.transform(TEXTS).copy()
    encoder.transform(TEXTS)[:] = 0
    assert_array_equal(encoder.transform(TEXTS), vectors)
    assert pickle.dumps(encoder) == before


def numbers(texts, log):
    log.extend(texts)
    return np.array([[int(text)] * 200 for text in texts], np.float32)


def test_the_cache_keeps_what_was_used_last():
    cache, log = VectorCache(3000), []  # Three vectors.
    for texts in "12345", "3", "6", "354":
        rows = cache.fetch("", list(texts), lambda texts: numbers(texts, log))
        assert_array_equal(rows, numbers(texts, []))
        assert cache.size <= 3000
    assert "".join(log) == "1234564"


@pytest.mark.parametrize("fails", [False, True])
def test_a_thread_waits_for_texts_that_another_is_encoding(fails):
    cache, log, started, joined = VectorCache(10**6), [], threading.Event(), threading.Event()

    def slow(texts):
        started.set()
        assert joined.wait(60)
        return 1 / 0 if fails else numbers(texts, log)

    with ThreadPoolExecutor() as pool:
        pool.submit(cache.fetch, "", ["1", "2"], slow)
        assert started.wait(60)
        rows = cache.fetch("", ["2", "3"], lambda texts: joined.set() or numbers(texts, log))
    assert rows[:, 0].tolist() == [2, 3]
    assert sorted(log) == (["2", "3"] if fails else ["1", "2", "3"])


# Stored encoders


@pytest.mark.parametrize("change", ["weights", "pooling", "prefix"])
def test_a_stored_encoder_refuses_another_model(folder, tmp_path, change):
    encoder = SentenceEncoder(folder).fit()
    vectors = encoder.transform(TEXTS)
    save(encoder, tmp_path / "encoder.mtl")
    original = shutil.copytree(folder, tmp_path / "original")
    if change == "weights":
        write_model(folder, graph(weights(1)))
        os.utime(folder / "model.onnx", (0, 0))  # Some file systems count whole seconds.
    elif change == "pooling":
        describe(folder, pooling={"pooling_mode": "cls"})
    else:
        describe(folder, general={"prompts": {"a": "query "}, "default_prompt_name": "a"})
    for loaded in load(tmp_path / "encoder.mtl"), pickle.loads(pickle.dumps(encoder)):
        with pytest.raises(ValueError, match="fitted with other weights, tokenizer or settings"):
            loaded.transform(TEXTS)
        assert_array_equal(loaded.set_params(model=original).transform(TEXTS), vectors)
    assert np.abs(clone(encoder).fit_transform(TEXTS) - vectors).max() > 0.05


def test_the_digest_is_that_which_stored_encoders_hold():
    assert SentenceEncoder(TINY).fit().digest_.startswith("399dc13812893a19")


# Names


def test_a_named_conversion_takes_its_origins_settings_and_no_code(hub, tmp_path):
    describe(tmp_path / "hub/owner/original/a", pooling={"pooling_mode": "cls"}, max_seq_length=6)
    card(commit := write_model(tmp_path / "hub/other/converted/a"), "owner/original")
    for name in "modeling.py", "pytorch_model.bin", "model.safetensors":
        (commit / name).touch()
    assert_exact("other/converted", expected(pool=lambda tokens: tokens[0], limit=6))
    assert {file.suffix for file in tmp_path.glob("local/**/*.*")} == {".json", ".md", ".onnx"}
    hub.clear()
    SentenceEncoder("other/converted").fit_transform(TEXTS)
    assert hub == []


def test_a_fitted_encoder_keeps_to_its_commit(hub, tmp_path):
    write_model(tmp_path / "hub/owner/name/a")
    pickled = pickle.dumps(SentenceEncoder("owner/name", quantize=False).fit())
    write_model(tmp_path / "hub/owner/name/b", graph(weights(1)))
    _files._downloaded.clear()
    hub.clear()
    loaded = pickle.loads(pickled)
    assert hub == []
    assert_allclose(loaded.transform(TEXTS), expected(), atol=2e-6)
    assert_exact("owner/name", expected(seed=1))


def test_only_a_name_is_looked_for_on_the_hub(hub, tmp_path):
    for model in tmp_path / "absent", "./absent", "absent", "a/b/c", str(TINY / "model.onnx"):
        with pytest.raises(FileNotFoundError, match="neither a folder nor a full name"):
            SentenceEncoder(model).fit()
    assert hub == []
    with pytest.raises(OSError, match="Check the name and the connection"):
        SentenceEncoder("owner/absent").fit()


# Safetensors, and a real model

SENTENCES = ["This is an example sentence", "Größe über alles", "日本語の文", "Why? " * 400, "a"]


def real(name, **params):
    try:
        return SentenceEncoder(name, **params).fit()
    except OSError as error:
        pytest.skip(str(error))


def test_minilm():
    exact = real("Xenova/all-MiniLM-L6-v2", quantize=False).transform(SENTENCES)
    # From sentence-transformers 6.3. The long text shows the limit of 256 tokens.
    reference = [[0.067657, 0.063496, 0.048713], [-0.009248, -0.068391, -0.013454]]
    assert_allclose(exact[[0, 3], :3], reference, atol=1e-5)
    quick = real("Xenova/all-MiniLM-L6-v2")
    assert 0.99 < (quick.transform(SENTENCES) * exact).sum(axis=1).mean() < 0.9999
    texts = [f"{a} {b} farming" for a in ("wet", "dry", "old") for b in ("rice", "wheat", "fish")]
    together = quick.transform(texts)
    CACHE.clear()
    assert_array_equal([quick.transform([text])[0] for text in texts], together)
    # Its folder alone says the same, and so do the original weights.
    folder = _files.locate(quick.model, None).folder
    assert SentenceEncoder(folder, quantize=False).fit().digest_ == quick.digest_
    original = real("sentence-transformers/all-MiniLM-L6-v2", quantize=False)
    assert_allclose(original.transform(SENTENCES), exact, atol=1e-5)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("family", ["bert", "camembert", "mpnet", "roberta", "xlm-roberta"])
def test_safetensors_against_sentence_transformers(family, tmp_path):
    peer = pytest.importorskip("sentence_transformers")
    import transformers
    from sentence_transformers.models import Dense, Pooling, Transformer

    transformers.set_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(
        family, vocab_size=50, num_hidden_layers=2, max_position_embeddings=160, **sizes
    )
    network = transformers.AutoModel.from_config(config)
    for parameter in network.parameters():
        parameter.data.normal_(0, 0.4)
    network.save_pretrained(tmp_path / "bare")
    # RoBERTa and MPNet take token 1 for padding, so the texts must not open with it.
    words = (TINY / "tokenizer.json").read_text().replace('["[CLS]", 1]', '["query", 3]')
    (tmp_path / "words.json").write_text(words)
    transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(tmp_path / "words.json"), pad_token="[CLS]"
    ).save_pretrained(tmp_path / "bare")
    parts = [
        Transformer(str(tmp_path / "bare"), max_seq_length=150),
        Pooling(16, ["mean", "max"]),
        Dense(32, 8),
    ]
    model = peer.SentenceTransformer(modules=parts, prompts={"a": "w1 "}, default_prompt_name="a")
    model.save(str(tmp_path / "whole"), create_model_card=False)
    texts = [*TEXTS, " ".join(TEXTS)]
    vectors = model.encode(texts, normalize_embeddings=True)
    assert_exact(tmp_path / "whole", vectors, texts)
    assert_allclose(as_encoder(model).fit_transform(texts), vectors, atol=1e-6)


@pytest.mark.parametrize(
    "config",
    [{"model_type": "t5"}, {"hidden_act": "relu"}, {"auto_map": {"AutoModel": "own.Model"}}],
)
def test_other_networks_in_safetensors_are_refused(folder, config):
    (folder / "model.onnx").rename(folder / "model.safetensors")
    write_json(folder, {"config.json": {"model_type": "bert"} | config})
    with pytest.raises(ValueError, match="Export it to ONNX"):
        SentenceEncoder(folder).fit()


# as_encoder


class Lengths:
    """Like a SentenceTransformer, whose ``fit`` would fine-tune it."""

    def __init__(self):
        self.seen = []

    def fit(self, *_):
        raise AssertionError

    def encode(self, texts):
        self.seen += texts
        return [[len(text), 4] for text in texts]


def test_names_and_sentence_encoders_are_not_wrapped():
    assert as_encoder(TINY, n_jobs=2).get_params() == SentenceEncoder(TINY, n_jobs=2).get_params()
    given = SentenceEncoder(TINY, quantize=False)
    assert_allclose(as_encoder(given).fit_transform(TEXTS), expected(), atol=2e-6)
    assert not hasattr(given, "digest_")


def test_an_object_with_encode():
    encoder = as_encoder(model := Lengths()).fit(["", "abc"])
    model.seen.clear()
    rows = encoder.transform(["abc", None, "abc", " "])
    assert_array_equal(rows, np.float32([[0.6, 0.8], [0, 0]] * 2), strict=True)
    assert model.seen == ["abc"]


@pytest.mark.parametrize(
    "transformer",
    [
        TfidfVectorizer(),
        HashingVectorizer(n_features=64),
        make_pipeline(TfidfVectorizer(), TruncatedSVD(3, random_state=0), Normalizer()),
        make_pipeline(TfidfVectorizer().fit(TEXTS), TruncatedSVD(3, random_state=0)),
    ],
)
def test_a_copy_of_a_transformer_is_fitted(transformer, tmp_path):
    before = pickle.dumps(copy.deepcopy(transformer))
    save(as_encoder(transformer).fit(TEXTS), tmp_path / "encoder.mtl")
    assert pickle.dumps(copy.deepcopy(transformer)) == before
    rows = normalize(clone(transformer).fit(TEXTS).transform(TEXTS))
    rows = rows if isinstance(rows, np.ndarray) else rows.toarray()
    assert_allclose(load(tmp_path / "encoder.mtl").transform(TEXTS), rows, atol=1e-6)


def test_a_fitted_transformer_keeps_what_it_learned():
    encoder = as_encoder(TfidfVectorizer().fit(["cat dog"])).fit(TEXTS)
    assert encoder.transform(["dog", "w11"]).tolist() == [[0, 1], [0, 0]]


def test_wide_sparse_rows_keep_their_cosines():
    rows, wide = as_encoder(HashingVectorizer()).fit_transform(TEXTS), HashingVectorizer()
    assert rows.shape[1] == 2048
    exact = wide.transform(TEXTS)
    assert np.abs(rows @ rows.T - exact @ exact.T).mean() < 0.02


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda texts: texts, "matrix of real numbers"),
        (lambda texts: [[1.0] * len(text) for text in texts], "matrix of real numbers"),
        (lambda texts: np.ones(len(texts)), r"one vector for each text, but gave shape \(1,\)"),
        (lambda texts: np.ones((1, 2)), r"shape \(1, 2\) for 2 text"),
        (lambda texts: np.ones((len(texts),) * 2), "length 2, but of length 1 during fit"),
        (lambda texts: [[np.inf if t == "bb" else 1] for t in texts], "infinity for 'bb'"),
    ],
)
def test_wrong_output(function, message):
    with pytest.raises(ValueError, match=message):
        as_encoder(FunctionTransformer(function)).fit_transform(["a", "bb"])


@pytest.mark.parametrize("encoder", [None, 3, len, TfidfVectorizer, b"name"])
def test_what_is_no_encoder(encoder):
    with pytest.raises(TypeError, match="encoder must be"):
        as_encoder(encoder)
