"""The token rule and a term list's score, written from the documentation and sharing no code or
Unicode data with the programs."""
import functools
import html
import re
import unicodedata
from collections import Counter

import regex

UNSPACED = (
    r"[[\p{Han}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Hiragana}\p{Katakana}"
    r"\u3006\u3040-\u30ff\U0001aff0-\U0001b16f]&&[\p{L}\p{M}\p{N}]--[\U00016fe0-\U00016fff]]"
)
SOLO = rf"[{UNSPACED}\p{{Extended_Pictographic}}\p{{Regional_Indicator}}]"
TOKEN = regex.compile(rf"{SOLO}|[[\p{{L}}\p{{M}}\p{{N}}]--{SOLO}]+", regex.VERSION1)
ASCII_TOKEN = re.compile("[a-z0-9]+")
IGNORABLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
TAG = regex.compile(r"<[A-Za-z/!?][^>]*>?")
INLINE_TAG = regex.compile(r"(?i)<!--|</?(a|b|i|u|em|strong|span|font)[\0- />]")
ENTITY = regex.compile(r"&(#[0-9]+|#[xX][0-9a-fA-F]+|[A-Za-z0-9]+);")


@functools.cache
def fold_character(character):
    folded = character
    for _ in range(3):
        folded = IGNORABLE.sub("", unicodedata.normalize("NFKC", folded.casefold()))
    return folded


def tokens(text):
    if text.isascii():
        return ASCII_TOKEN.findall(text.lower())
    return TOKEN.findall(unicodedata.normalize("NFC", "".join(map(fold_character, text))))


def decode_entity(match):
    if match[1].startswith("#"):
        return html.unescape(match[0]) or " "
    return html.entities.html5.get(match[1] + ";", match[0])


def strip_markup(text):
    return ENTITY.sub(
        decode_entity, TAG.sub(lambda tag: "" if INLINE_TAG.match(tag[0]) else " ", text)
    )


def trec_texts(collection):
    for body in regex.findall(r"(?is)<doc(?:\s[^>]*)?>(.*?)</doc>", collection):
        yield strip_markup(regex.sub(r"(?is)<docno>.*?</docno>", " ", body, count=1))


def terms_of(words, lengths):
    terms = Counter()
    for length in lengths:
        terms.update(map(" ".join, zip(*(words[at:] for at in range(length)))))
    return terms


def word_parts(token):
    stem = token.encode()[:16]
    width = 1 + (stem[0] >= 0xCE) + (stem[0] >= 0xE0)
    letters = [stem[at : at + width] for at in range(0, len(stem), width)]
    if stem[:1].isdigit():
        yield "shape", bytes(byte & 0xE0 for byte in stem)
    if len(letters) > 2 or len(stem) > 4:
        yield "prefix", b"".join(letters[:2])
    for length in (3, 5):
        if len(letters) >= length:
            yield "prefix", b"".join(letters[:length])
    for at in range(len(letters) - 2):
        yield "run", b"".join(letters[at : at + 4])


def score(weights, words, once=False, lengths=(1, 2, 3)):
    terms = terms_of(words, lengths)
    return sum(weights[term] * (1 if once else terms[term]) for term in terms if term in weights)
