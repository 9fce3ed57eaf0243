"""Data that makes a model look better than it is, and what `train` does about it."""
import random
import re

import pytest

import samples
from harness import events, jsonl, parse, run

MARKS = {
    "spam": "X-Spam-Flag: YES\nX-Spam-Status: Yes,\n\tscore=9 tests=BAYES_99\nStatus: O\n",
    "ham": "X-Spam-Status: No, score=0\nStatus: RO\nX-Keywords: NonJunk\n",
}


def mail(text, fields="", subject="Hello"):
    return (
        f"From a Mon Jan  1 00:00:00 2024\n{fields}From: a@a.test\nSubject: {subject}\n\n{text}\n\n"
    )


def texts(seed, label):
    records = parse(samples.topics(seed, 2, 200, noise=0.85))
    return [record["text"] for record in records[label == "spam" :: 2]]


@pytest.fixture
def train(tmp_path):
    def make(*arguments, name="m", **options):
        path = tmp_path / f"{name}.model"
        return path, run("train", "-o", path, *arguments, **options).stderr

    return make


@pytest.fixture
def mailboxes(write):
    def make(seed, marks={}, tag=""):
        def box(label):
            subject = tag * (label == "spam") + "Hello"
            return "".join(mail(text, marks.get(label, ""), subject) for text in texts(seed, label))

        return [f"{label}={write(f'{seed}{label}.mbox', box(label))}" for label in MARKS]

    return make


def measures(model, *inputs, **options):
    return events("eval", "--json", "-m", model, *inputs, **options)[0]


def scores(model, inputs):
    paths = [given.split("=")[1] for given in inputs]
    return [event["score"] for event in events("classify", "-m", model, *paths)]


@pytest.mark.parametrize("tag", ["[SPAM] ", "*****SPAM***** ", "{Spam?} ", "SPAM: "])
def test_marks_of_other_filters_are_neither_learnt_nor_scored(train, mailboxes, tag):
    clean, _ = train(*mailboxes(1), name="clean")
    model, report = train(*mailboxes(1, MARKS, tag))
    assert "warning" not in report
    assert scores(model, mailboxes(2)) == scores(clean, mailboxes(2))
    assert scores(model, mailboxes(2)) == scores(model, mailboxes(2, MARKS, tag))
    assert measures(model, *mailboxes(2))["labels"]["spam"]["recall"] > 0.97


@pytest.mark.parametrize(
    "flags", [["--ignore-header=x-acme-*", "--ignore-subject-tag=acme"], ["--body-only"]]
)
def test_an_unknown_mark_is_warned_of_and_can_be_named(train, mailboxes, flags):
    marked = mailboxes(1, {"spam": "X-Acme-Verdict: unwanted\n"}, "[Acme] ")
    _, report = train(*marked)
    assert re.search('give the label "spam" away: 100% .*(acme|unwanted|verdict)', report)
    model, report = train(*marked, *flags)
    assert "away" not in report
    assert scores(model, marked) == scores(model, mailboxes(1))


def test_all_headers_can_be_kept(train, mailboxes):
    model, report = train(*mailboxes(1, MARKS), "--all-headers")
    assert "away" in report and scores(model, mailboxes(2, MARKS)) != scores(model, mailboxes(2))


def test_extracted_mail_keeps_its_header_apart(train, mailboxes):
    marked = mailboxes(1, MARKS, "[SPAM] ")
    model, _ = train(stdin=run("extract", "--labels", *marked).stdout, name="extracted")
    assert model.read_bytes() == train(*marked)[0].read_bytes()


@pytest.mark.data
def test_marked_public_mail(train, data, write):
    def marked(label):
        box = (data / f"mail.{label}.train.mbox").read_bytes()
        box = re.sub(rb"(?m)^From .*\n", lambda line: line[0] + MARKS[label].encode(), box)
        return re.sub(rb"(?m)^Subject: ", b"Subject: " + b"[SPAM] " * (label == "spam"), box)

    model, report = train(*(f"{label}={write(f'{label}.mbox', marked(label))}" for label in MARKS))
    found = measures(model, *(f"{label}={data}/mail.{label}.test.mbox" for label in MARKS))
    assert found["labels"]["spam"]["recall"] > 0.97 and found["accuracy"] > 0.99


def one_in_a_hundred(seed):
    rng = random.Random(seed)

    def word(is_rare):
        return (
            f"r{rng.randrange(40)}"
            if rng.random() < 0.02 + 0.1 * is_rare
            else f"c{rng.randrange(300)}"
        )

    return jsonl(
        {
            "label": "neg" if n % 100 else "pos",
            "text": " ".join(["the", *(word(n % 100 == 0) for _ in range(40))]),
        }
        for n in range(6000)
    )


def test_a_rare_label_is_reported_with_two_cures(train):
    def recall(model):
        return measures(model, stdin=one_in_a_hundred(2))["labels"]["pos"]["recall"]

    model, report = train(stdin=one_in_a_hundred(1))
    assert 'always guessing "neg" would score 99.00%' in report and "away" not in report
    assert re.search(r" 60 +[\d.]+% +[\d.]+%  pos", report) and "--balance" in report
    keys = re.search(r",target=pos,threshold=[\d.]+", report)[0]
    balanced, report = train("--balance", stdin=one_in_a_hundred(1), name="balanced")
    assert recall(model) < recall(f"{model}{keys}") and recall(model) + 0.3 < recall(balanced)
    assert "warning" not in report


def several(seed, count=600):
    rng = random.Random(seed)
    for _ in range(count):
        labels = [label for label in "abcd" if rng.random() < 0.4]
        words = [f"{label}{rng.randrange(6)}" for label in labels * 9] + rng.choices(
            samples.WORDS, k=9
        )
        yield {"label": labels, "text": " ".join(rng.sample(words, len(words)))}


def test_several_labels_are_learnt_only_when_asked(train):
    labelled = [record for record in several(1) if record["label"]]
    model, report = train(stdin=jsonl(labelled))
    assert f"{sum(len(one['label']) > 1 for one in labelled)} documents have several" in report
    assert "labels" not in events("classify", "-m", model, stdin=b"a1 b1")[0]


def test_a_multi_label_model(train, start):
    model, _ = train("--multi-label", stdin=jsonl(several(1)))
    test = list(several(2, 100))
    found = events("classify", "-m", model, "--top=4", stdin=jsonl(test))
    assert [sorted(event["labels"]) for event in found] == [record["label"] for record in test]
    for event in found:
        assert event["labels"] == [top["label"] for top in event["top"] if top["probability"] > 0.5]
        assert event["label"] == (event["labels"] or [None])[0]
    measured = measures(model, stdin=jsonl(test))
    assert measured["micro_f1"] == measured["accuracy"] == 1
    with_c = [record for record in test if "c" in record["label"]]
    assert measured["labels"]["c"]["support"] == len(with_c)
    assert parse(run("classify", "-m", model, "--keep=c", stdin=jsonl(test)).stdout) == with_c
    daemon = start("-m", model, "--serve=0", "--publish=0")
    subscriber = daemon.subscribe({"labels": ["c"]})
    daemon.connect("serve").exchange([jsonl(test)])
    expected = [event["labels"] for event in found if "c" in event["labels"]]
    assert [event["labels"] for event in subscriber.read(len(with_c))] == expected
    assert daemon.await_documents(100)["labels"]["m"]["c"] == len(with_c)


def test_every_way_to_write_several_labels(train, write):
    records = [one for one in several(1, 200) if one["label"]]
    forms = {
        "a.txt": "".join(
            "".join(f"__label__{label} " for label in one["label"]) + one["text"] + "\n"
            for one in records
        ),
        "a.csv": "label,text\n"
        + "".join(f"{' | '.join(one['label'])},{one['text']}\n" for one in records),
        "a.jsonl": jsonl({**one, "label": label} for one in records for label in one["label"]),
    }
    for name, contents in forms.items():
        model, report = train("--multi-label", "--label-separator=|", write(name, contents))
        assert f"4 labels from {len(records)} documents" in report
        assert measures(model, stdin=jsonl(records))["accuracy"] == 1
    assert "--label-separator '|'" in train(write("a.csv", forms["a.csv"].replace(" | ", "|")))[1]


def test_one_text_under_two_labels_is_warned_of(train):
    twice = jsonl({"label": f"topic{n}", "text": "Call me back"} for n in range(2))
    _, report = train(stdin=samples.topics(1, 2, 100) + twice)
    assert re.search(
        '1 document has the same text.*"(?i:call me back)" under "topic0" and "topic1"', report
    )


def inflected(seed, endings):
    rng, stems = random.Random(seed), random.Random(0)
    stems = ["".join(stems.choices("бвгджзклмнпрст", k=5)) for _ in range(40)]
    return jsonl(
        {
            "label": n % 4,
            "text": " ".join(
                rng.choice(stems[n % 4 :: 4]) + "".join(rng.choices("аеиоуыэюя", k=endings))
                for _ in range(5)
            ),
        }
        for n in range(200)
    )


@pytest.mark.parametrize("endings", [0, 3])
def test_parts_of_words_are_kept_only_where_they_help(train, endings):
    model, report = train(stdin=inflected(1, endings))
    assert ("with parts of words" in report) == (endings > 0)
    assert measures(model, stdin=inflected(2, endings))["accuracy"] > 0.98
    [event] = events("classify", "-m", model, "--explain=1000", stdin=inflected(2, endings))[:1]
    total = sum(term["weight"] for term in event["terms"]) + event["bias"]
    assert total == pytest.approx(event["score"], abs=1e-4)


def test_info_shows_the_strongest_terms(train):
    model, _ = train("--ngrams=1", stdin=samples.topics(1, 3, 300))
    strongest = events("info", "--json", "--terms=8", model)[0]["strongest_terms"]
    for n in range(3):
        terms = strongest[f"topic{n}"]
        assert {term["term"] for term in terms} == {f"w{n}x{k}" for k in range(8)}
        assert terms == sorted(terms, key=lambda term: -term["weight"])
    shown = run("info", "--label=topic1", "--terms=8", model).stdout
    assert b"w1x0" in shown and b"w0x0" not in shown
