"""Seeded random input."""
import random

import oracle
from harness import jsonl

WORDS = [
    "the",
    "Wire",
    "FUND",
    "a",
    "x1",
    "to",
    "transfer",
    "7",
    "Привет",
    "ÉTÉ",
    "straße",
    "中",
    "文",
    "ก",
    "©",
    "😀",
    "sixteenbytestoke",
    "sixteenbytestoken",
    "q" * 70,
    "я" * 100,
    "ｗｉｒｅ",
]
HARD = [
    "e\u0301te\u0301",
    "ﬃ",
    "㈱",
    "\u1112\u1161\u11ab",
    "½",
    "İ",
    "ｶﾞ",
    "o\u0323\u0302",
    "&eacute;",
    "&#x41;",
    "&nosuch;",
]
GAPS = [" "] * 12 + [
    "",
    ", ",
    "\n",
    "\u00ad",
    "\u200b",
    "—",
    "<p>",
    "</b>",
    " < ",
    ">",
    "&amp;",
    "& ",
    "&#33;",
    '<a href="wire fund 中">',
    "<!" + " the" * 40 + ">",
]
# The kernels skip such tags by themselves; a document with any other is stripped for them.
SIMPLE_GAPS = [gap for gap in GAPS if "<" not in gap] + [" <p>", "</b> ", " < ", " <a href=wire>"]
INVALID = [b"\xff", b"\xd0 ", b"\xe4\xb8 ", b" \x80", b"\xed\xa0\x80", b"\xc0\xaf", b"\0"]


def text(rng, words):
    choices = WORDS + HARD if rng.random() < 0.2 else WORDS
    gaps = GAPS if rng.random() < 0.5 else SIMPLE_GAPS
    return "".join(rng.choice(choices) + rng.choice(gaps) for _ in range(words))


def texts(seed, count):
    """Mostly short, some empty, and some longer than a piece or a batch."""
    rng = random.Random(seed)
    return [
        text(rng, rng.choice([0, 1, 5, 20, 20, 80, 900]) if number % 200 else 30000)
        for number in range(1, count + 1)
    ]


def damaged(seed, documents):
    """As bytes, with invalid UTF-8 among the words."""
    rng = random.Random(seed)
    return [
        b"".join(
            word + (rng.choice(INVALID) if rng.random() < 0.05 else b" ")
            for word in document.encode().split(b" ")
        )
        for document in documents
    ]


def trec(documents):
    return b"".join(
        b"<DOC>\n<DOCNO> %d </DOCNO>\n%s\n</DOC>\n" % pair for pair in enumerate(documents)
    )


def weights_from(seed, documents, count, lengths=(1, 2, 3)):
    rng = random.Random(seed)
    terms = set()
    for document in documents:
        terms.update(oracle.terms_of(oracle.tokens(document)[:2000], lengths))
    usable = sorted(
        term
        for term in terms
        if max(map(len, term.encode().split())) < 256 and oracle.tokens(term) == term.split(" ")
    )
    return {
        term: rng.randint(-(10**6), 10**6)
        for term in rng.sample(usable, min(count, len(usable)))
    }


def term_list(weights):
    return "".join(f"{term}\t{weight}\n" for term, weight in weights.items())


def topics(seed, labels, count, noise=0.7):
    """Labelled JSON Lines, in which each label has words of its own among shared ones."""
    rng = random.Random(seed)
    return jsonl(
        {
            "id": number,
            "label": f"topic{number % labels}",
            "text": " ".join(
                rng.choice(WORDS)
                if rng.random() < noise
                else f"w{number % labels}x{rng.randrange(8)}"
                for _ in range(30)
            ),
        }
        for number in range(count)
    )


def split(seed, stream, largest):
    rng = random.Random(seed)
    at = 0
    while at < len(stream):
        size = rng.randint(1, rng.choice([3, 70, largest]))
        yield stream[at : at + size]
        at += size
