"""Far past each stated limit, the refusal names it, and needs little memory."""
import gzip
import struct
import subprocess

import pytest

import samples
import wire
from harness import BUILD, PATIENCE, ROOT, events, jsonl, run

pytestmark = pytest.mark.heavy  # the sanitizers cannot run under such a cap

CAP = ["prlimit", f"--as={600 << 20}"]
FLAGS = "--engine=cpu", "--threads=1"
GIGABYTE = "head -c 1G /dev/zero | tr '\\0' a"


@pytest.mark.parametrize(
    "format, before, after",
    [
        ("lines", "", "\nlast\n"),
        ("jsonl", '{"text":"', '"}\n{"text":"last"}\n'),
        ("trec", "<DOC>", "</DOC><DOC>last</DOC>"),
        ("csv", "text\n", "\nlast\n"),
        (
            "mbox",
            "From a Mon Jan  1 00:00:00 2001\n\n",
            "\n\nFrom b Mon Jan  1 00:00:00 2001\n\nx\n",
        ),
    ],
)
def test_a_document_of_a_gigabyte_costs_only_itself(format, before, after):
    script = f'(printf %s "$1"; {GIGABYTE}; printf %s "$2") | (shift 2; "$@")'
    command = [*CAP, BUILD / "gramsift", "classify", *FLAGS, f"--format={format}"]
    done = subprocess.run(
        ["sh", "-c", script, "sh", before, after, *command], capture_output=True, timeout=PATIENCE
    )
    refusal, verdict = done.stdout.splitlines()
    assert b"max_document_bytes" in refusal and b'"verdict"' in verdict


def bomb():
    return gzip.compress(b"a " * (1 << 20)) * 2000


def nested_mail():
    part = b"Content-Type: multipart/mixed; boundary=b%d\n\n--b%d\n"
    return b"Subject: x\n" + b"".join(part % (depth, depth) for depth in range(100_000))


def bomb_on_the_wire():
    talk = wire.get(bomb(), fields="Content-Encoding: gzip\r\n")
    return wire.pcap(wire.Connection().talk(talk))


DOCUMENTS = {
    "deep.jsonl": (lambda: b'{"text":"a","b":' + b"[" * 10**7 + b"\n", "64"),
    "deep.eml": (nested_mail, "64"),
    "bomb.txt.gz": (bomb, "max_document_bytes"),
    "bomb.pcap": (bomb_on_the_wire, "max_document_bytes"),
    "long.warc": (
        lambda: b"WARC/1.0\r\nWARC-Type: conversion\r\nContent-Length: 99999999999999\r\n\r\n"
        + b"x" * (100 << 20),
        "max_document_bytes",
    ),
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_document_past_a_limit(write, name):
    make, cause = DOCUMENTS[name]
    [event] = events("classify", *FLAGS, write(name, make()), wrapper=CAP, status=1)
    assert cause in event["error"]["message"]


def test_too_many_leaves_are_refused_before_they_are_expanded():
    tree = jsonl([{"text": "a", "tree": [f"w{n}" for n in range(160)]}])
    model = ROOT / "tests/released/1/concept.index"
    [event] = events("classify", *FLAGS, "-m", model, stdin=tree, wrapper=CAP, status=1)
    assert "16" in event["error"]["message"]


def test_a_job_past_a_limit(write, tmp_path):
    def refusal(*arguments, **options):
        return run(*arguments, wrapper=CAP, status=2, **options).stderr

    out = "-o", tmp_path / "out"
    assert "256" in refusal("train", "--threads=1", *out, stdin=samples.topics(1, 25600, 25600))
    assert "16" in refusal("classify", *(f"-mm{n}=starter" for n in range(160)))
    assert "16" in refusal("compile", *out, write("long.tsv", "a " * 10**6))
    header = bytearray((ROOT / "tests/released/1/list.model").read_bytes())
    header[24:32] = struct.pack("<Q", 1 << 40)
    assert "truncated" in refusal("info", write("huge.model", bytes(header)))
    assert "1M" in refusal("--check", "-c", "/dev/zero", program="gramsiftd")
