"""The alphabet of the 2014 report, against an oracle written from its definition."""
import re
from collections import Counter

import pytest

import samples
from harness import cpu_engines, events, jsonl, outcomes, run, tuning_file

LOOK_ALIKES = bytes.maketrans(b"oijv", b"011u")


def words_of(text):
    words = (re.sub(rb"[^a-z0-9]", b"", word) for word in text.lower().split())
    return [word.translate(LOOK_ALIKES) for word in words if word]


def terms_of(text):
    words = words_of(re.sub(rb"<[^>]*>?", b"", text))
    return Counter(
        b"".join(words[last - earlier : last + 1])[:12]
        for last in range(len(words))
        for earlier in range(min(last, 2) + 1)
        if len(b"".join(words[last - earlier : last])) < 12
    )


def test_look_alikes_are_one_term(compile_list):
    model = compile_list("rolex\ncheap real rolex\t10\ndon't\t100\nVan\t1000", "--alphabet=baudot")
    texts = ["R0LEX", "r.o.l.e.x", 'ro"lex', "ro lex", "Cheap, real rolexes!", "dont uan", "<b>van"]
    found = events("classify", "-m", model, "--explain=1", stdin=jsonl({"text": t} for t in texts))
    assert outcomes(found) == [1, 1, 1, 1, 10, 1100, 0]
    assert found[4]["terms"][0]["term"] == "cheap real rolex" and found[4]["tokens"] == 3
    assert outcomes(events("classify", "-m", model, stdin=samples.trec([b"ro<b c>lex"]))) == [1]
    assert events("info", "--json", model)[0]["alphabet"] == "baudot"


def test_terms_that_cannot_match_are_named(write, tmp_path):
    terms = write("t", "fine\nперевод\na b c d\n")
    log = run("compile", "-o", tmp_path / "m", "--alphabet=baudot", terms, status=1).stderr
    assert "no ASCII letter" in log and "more than 3 words" in log


@pytest.mark.parametrize("count", ["all", "once"])
@pytest.mark.parametrize(
    "kernel", [None, *(pytest.param(k, marks=pytest.mark.opencl) for k in ("group", "document"))]
)
def test_every_engine_agrees_with_the_oracle(compile_list, digits, tmp_path, kernel, count):
    documents = samples.damaged(2, samples.texts(1, 150))
    counts = [terms_of(document) for document in documents]
    weights = {term: n + 1 for n, term in enumerate(sorted(sum(counts, Counter()))[::3])}
    terms = "".join(f"{term.decode()}\t{weight}\n" for term, weight in weights.items())
    model = compile_list(terms, "--alphabet=baudot", "--count", count)
    most = 1 if count == "once" else 10**9
    expected = [sum(weights.get(t, 0) * min(n, most) for t, n in c.items()) for c in counts]
    env = kernel and tuning_file(tmp_path, kernel=kernel)
    for engine in ["opencl"] if kernel else cpu_engines():
        for others in ([], ["-m", digits]):
            command = ("classify", "--engine", engine, "-m", model, *others)
            assert outcomes(events(*command, stdin=samples.trec(documents), env=env)) == expected


def test_a_trained_model_sees_through_disguises(digits, tmp_path):
    documents = [{"label": "spam", "text": "buy Viagra"}, {"label": "ham", "text": "buy milk"}]
    run("train", "-o", tmp_path / "m", "--alphabet=baudot", stdin=jsonl(documents * 20))
    command, text = ("classify", "--explain=9", "-m", tmp_path / "m"), b"buy v.1.a.g.r.a now\n"
    [alone], [beside] = events(*command, stdin=text), events(*command, "-m", digits, stdin=text)
    assert alone["label"] == "spam" and {"viagra", "buy viagra"} <= {
        t["term"] for t in alone["terms"]
    }
    total = alone["bias"] + sum(term["weight"] for term in alone["terms"])
    assert alone["score"] == beside["score"] == pytest.approx(total, abs=1e-4)
