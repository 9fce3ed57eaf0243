"""What a release stored must load in every later one, with the same verdicts.

Never change a folder of tests/released: add one for a new format or kind. Their text is
model-written. The planes of lsh.index repeat every 13 rows, so that it packs small.
"""
import json
import lzma
import shutil
from pathlib import Path

import pytest

from harness import ROOT, cpu_engines, events, parse, run

RELEASES = sorted((ROOT / "tests/released").iterdir())
STORED = ".model", ".index"


def releases_with(name):
    holders = [folder for folder in RELEASES if (folder / name).exists()]
    return pytest.mark.parametrize("release", holders, indirect=True, ids=lambda path: path.name)


def has_all_of(old, new):
    """Later versions may add fields."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(k in new and has_all_of(old[k], new[k]) for k in old)
    if isinstance(old, list):
        return len(old) == len(new) and all(map(has_all_of, old, new))
    return old == new


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "release"))
    for packed in request.param.glob("*.xz"):
        (tmp_path / "release" / packed.stem).write_bytes(lzma.decompress(packed.read_bytes()))
    expected = {}
    for line in parse((request.param / "verdicts.jsonl").read_bytes()):
        expected.setdefault(line.pop("of"), []).append(line)
    return expected


@pytest.mark.parametrize("engine", ["cpu", pytest.param("opencl", marks=pytest.mark.opencl)])
def test_models_and_indexes_give_their_verdicts(release, engine):
    release.pop("gramsift.conf", None)
    assert set(release) == {path.name for path in Path().iterdir() if path.suffix in STORED}
    for name, expected in release.items():
        for kernel in cpu_engines() if engine == "cpu" else [engine]:
            found = events("classify", "-m", name, "--engine", kernel, "documents.jsonl")
            assert has_all_of(expected, found), (name, found)


@releases_with("words.relatedness")
def test_a_relatedness_table_makes_the_same_index(release):
    references = b"".join(open("documents.jsonl", "rb").readlines()[:6])
    flags = "--method=gtm", "--relatedness=words.relatedness"
    run("index", "-o", "gtm.index", *flags, "-", stdin=references)
    assert has_all_of(release["gtm.index"], events("classify", "-mgtm.index", "documents.jsonl"))


@releases_with("gramsift.conf")
def test_the_settings_give_their_verdicts(release, start):
    daemon = start("-c", "gramsift.conf")
    found = daemon.connect("serve").exchange([open("documents.jsonl", "rb").read()])
    assert has_all_of(release["gramsift.conf"], found), json.dumps(found)


@releases_with("corrections.jsonl")
def test_stored_corrections_can_be_taken_back(release):
    run("unlearn", "-m", "corrected.model", "corrections.jsonl")
    found = events("classify", "-m", "corrected.model", "documents.jsonl")
    assert has_all_of(release["parts.model"], found)
