import gzip

import pytest

from sklearn_mtl.datasets import load_text_corpus

CLEAN = '{"text": "café\u2028bar", "labels": ["a", "b"]}\n{"text": "", "labels": [7], "id": 1}\n'


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n \n"),
        CLEAN.replace("text", "Text").replace("[7]", "7").strip(),
    ],
)
@pytest.mark.parametrize(("name", "pack"), [("a.jsonl", bytes), ("a.JSONL.GZ", gzip.compress)])
def test_reads_files_as_people_save_them(tmp_path, content, name, pack):
    (tmp_path / name).write_bytes(pack(content.encode()))
    assert load_text_corpus(str(tmp_path / name)) == (["café\u2028bar", ""], [["a", "b"], [7]])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "a", ', "one JSON object"),
        ('["a"]', "one JSON object"),
        ('{"text": "a", "label": "b"}', "the fields 'text' and 'labels'"),
        ('{"text": null, "labels": []}', "'text' must be a string"),
        ('{"text": "a", "labels": [1.10]}', "strings or integers; got 1.1"),
        ('{"text": "a", "labels": null}', "strings or integers; got None"),
    ],
)
def test_errors_name_the_line(tmp_path, line, message):
    (tmp_path / "a.jsonl").write_text(f"{CLEAN}\n{line}\n", encoding="utf-8")
    with pytest.raises(ValueError, match=f"a.jsonl, line 4: .*{message}"):
        load_text_corpus(tmp_path / "a.jsonl")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b"\n", "no documents"),
        ("a.jsonl", CLEAN.encode("utf-16"), "Cannot decode .*a.jsonl.*encoding"),
        ("a.gz", CLEAN.encode(), "Cannot decompress .*a.gz"),
        ("a.gz", gzip.compress(CLEAN.encode(), mtime=0)[:-12], "Cannot decompress .*a.gz"),
    ],
)
def test_unreadable_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load_text_corpus(tmp_path / name)


def test_fields_by_name(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"Body": "a", "body": "b", "text": "c", "Code": "01"}')
    assert load_text_corpus(tmp_path / "a.jsonl", text="Body", labels="code") == (["a"], [["01"]])
    with pytest.raises(ValueError, match=r"got \['Body', .*text= and labels="):
        load_text_corpus(tmp_path / "a.jsonl")


def test_other_encodings(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(CLEAN.encode("utf-16"))
    assert load_text_corpus(tmp_path / "a.jsonl", encoding="utf-16")[0] == ["café\u2028bar", ""]


def test_real_corpus(data_folder):
    texts, labels = load_text_corpus(data_folder / "naics_uksic" / "train_3shot.jsonl.gz")
    assert (len(texts), len({label for (label,) in labels})) == (2604, 868)
