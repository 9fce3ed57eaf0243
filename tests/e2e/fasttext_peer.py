"""Debian's fasttext: it trains the models, and its answers are the right ones."""
import random
import subprocess

ALPHABETS = ["abcdefgh", "ABCabc.,!'", "абвгдеЖЯ", "中文字词语", "éßçñøİ", "กขคง", "😀🎉a", "ابتث"]
GAPS = [" "] * 8 + ["  ", "\t", "\n", "\r\n", "\v", "\f", "\0", "\u00a0", "\u3000", "\u2028"]
ODD_TEXTS = [
    "",
    " \t\n",
    "unheard-of",
    "__label__l1 __label__nosuch __label_ __label__",
    "a" * 31 + " " + "b" * 32 + " " + "c" * 33 + " " + "я" * 16,
    "abc" * 700,
    "中" * 5000 + " abc",
    '<b>abc</b> &amp; \\n "quoted"',
]


def vocabulary(count=3000):
    rng = random.Random(1)
    return [
        "".join(rng.choices(rng.choice(ALPHABETS), k=rng.choice([1, 2, 3, 5, 5, 8, 17, 40])))
        for _ in range(count)
    ]


def topical_words(rng, words, label, count):
    own = words[7 * label % len(words) :][:12]
    return [rng.choice(own if rng.random() < 0.6 else words) for _ in range(count)]


def train(stem, labels, flags, quantise=None, words=None, lines=3000):
    """Returns the model's path. The labels are uneven, so that a Huffman tree is too."""
    rng, words, text = random.Random(2), words or vocabulary(), stem.with_suffix(".txt")
    with text.open("w") as out:
        for number in range(max(lines, 2 * labels)):
            label = number % labels if number % 3 or number < labels else number % 5 % labels
            print(f"__label__l{label}", *topical_words(rng, words, label, 12), file=out)
    files = ["-input", text, "-output", stem, "-verbose", "0", "-thread", "1"]
    usual = "-bucket 20000 -dim 20 -lr 0.7"
    subprocess.run(["fasttext", "supervised", *files, *f"{usual} {flags}".split()], check=True)
    if quantise is None:
        return stem.with_suffix(".bin")
    subprocess.run(["fasttext", "quantize", *files, *quantise.split()], check=True)
    return stem.with_suffix(".ftz")


def texts(labels, count=300):
    """With words that no model has seen, and some longer than a kernel takes at once."""
    rng, words = random.Random(3), vocabulary(3500)
    sizes = [1, 2, 5, 12, 12, 40, 200] * 7 + [3000]
    made = (topical_words(rng, words, n % labels, rng.choice(sizes)) for n in range(count))
    return ODD_TEXTS + ["".join(word + rng.choice(GAPS) for word in text) for text in made]


def predict(model, documents, top):
    """For each document, its likeliest labels in order, with their probabilities."""
    lines = "".join(text.replace("\n", " ") + "\n" for text in documents).encode()
    printed = subprocess.check_output(
        ["fasttext", "predict-prob", model, "-", str(top)], input=lines
    )
    rows = [line.replace("__label__", "").split() for line in printed.decode().splitlines()]
    assert len(rows) == len(documents)
    return [dict(zip(row[::2], map(float, row[1::2]))) for row in rows]
