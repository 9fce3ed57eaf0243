"""Peers that are slow, greedy or many. Nothing here is timed: a stall would never end."""
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import samples
from harness import outcomes, parse, wait_until

LINES = b"one\n" * 20000
ORDINARY = samples.trec([b"one ten and other words " * 100] * 400)


def test_a_subscriber_that_never_reads_loses_lines_and_is_told(start, digits):
    daemon = start("-m", digits, "--serve", 0, "--publish", 0, "--set", "max_backlog_bytes=8M")
    idle, keen = daemon.subscribe(receive_buffer=4096), daemon.subscribe()
    for _ in range(10):
        assert len(daemon.connect("serve").exchange([LINES])) == 20000
        assert [event["seq"] for event in keen.read(20000)] == list(range(20000))
    assert daemon.stats()["subscribers"]["backlog_bytes"] <= 8 << 20
    place = gaps = 0
    while place < 200000:
        [event] = idle.read()
        assert event["event_type"] == "gap" or event["seq"] == place % 20000
        place += event.get("missed", 1)
        gaps += event.get("missed", 0)
    assert place == 200000 and 0 < gaps == daemon.stats()["subscribers"]["missed"]


def test_serve_clients_that_never_read_pause_only_themselves(start, digits):
    daemon = start("-m", digits, "--serve", 0, "--set", "max_reply_bytes=2M")
    line = b"one" + b" " * 196 + b"\n"
    idle = [daemon.connect("serve", receive_buffer=65536) for _ in range(2)]
    sent = [client.fill(line * 1000, 1 << 28) for client in idle]
    assert max(sent) < 1 << 28
    assert len(daemon.connect("serve").exchange([LINES])) == 20000
    replies = idle[0].end().read_rest()
    assert [event["seq"] for event in replies] == list(range(-(-sent[0] // len(line))))
    idle[1].reset()


def test_a_slow_output_slows_the_inputs_and_loses_nothing(start, digits):
    daemon = start("-m", digits, "--listen", 0, "--output", "-", stdout=subprocess.PIPE)
    feed, line = daemon.connect("listen"), b"one" + b" " * 196 + b"\n"
    sent = feed.fill(line * 1000, 1 << 28)
    assert sent < 1 << 28
    assert daemon.stats()["state"] == "running"
    feed.close()
    daemon.terminate()
    assert len(parse(daemon.process.stdout.read())) == -(-sent // len(line))
    assert daemon.wait() == 0


def test_an_output_that_is_gone_stops_the_daemon(start, digits):
    daemon = start("-m", digits, "--serve", 0, "--output", "-", stdout=subprocess.PIPE)
    daemon.process.stdout.close()
    daemon.connect("serve").exchange([b"one\n"])
    assert daemon.wait() == 1 and "Broken pipe" in daemon.log()


def send_large_documents(daemon, clients, size):
    """Each sends most of its document before any sends the end."""
    text = b"one " * (size // 4)
    with ThreadPoolExecutor(clients) as pool:
        replies = pool.map(
            lambda client: client.exchange([b"<DOC>", text, b"</DOC>"]),
            [daemon.connect("serve") for _ in range(clients)],
        )
        assert [outcomes(reply) for reply in replies] == [[size // 4]] * clients


def test_large_documents_take_turns_within_the_budget(start, digits):
    daemon = start("-m", digits, "--serve", 0, "--set", "max_unfinished_bytes=1M")
    send_large_documents(daemon, 20, 4 << 20)
    assert daemon.stats()["bytes"]["unfinished"] == 0


@pytest.mark.heavy
def test_twenty_60_mib_documents_at_once(start, digits):
    daemon = start("-m", digits, "--serve", 0)
    send_large_documents(daemon, 20, 60 << 20)
    assert daemon.peak_megabytes() < 1500


def test_a_stalled_document_cannot_hold_up_the_others(start, digits):
    daemon = start(
        "-m", digits, "--serve", 0, "--set", "max_unfinished_bytes=1M", "--set", "finish_timeout=1"
    )
    stalled = daemon.connect("serve").send(b"<DOC>" + b"x" * (2 << 20))
    wait_until(lambda: daemon.stats()["bytes"]["unfinished"] > 2 << 20)
    assert outcomes(daemon.connect("serve").exchange([b"ten\n"])) == [10]
    send_large_documents(daemon, 1, 4 << 20)
    assert "finish_timeout" in stalled.read()[0]["error"]["message"]


def test_at_the_connection_limit_serve_clients_are_told_and_feeds_wait(start, digits):
    daemon = start("-m", digits, "--serve", 0, "--listen", 0, "--set", "max_connections=2")
    first, second, third = (daemon.connect("serve") for _ in range(3))
    assert outcomes(third.read_rest()) == ["busy"]
    daemon.connect("listen").send(b"hundred").close()
    assert outcomes(first.exchange([b"one"]) + second.exchange([b"ten"])) == [1, 10]
    assert daemon.await_documents(3)["documents"]["scored"] == 3


def test_a_reset_is_noticed_even_if_a_reply_meets_it_first(start, digits):
    daemon = start("-m", digits, "--serve", 0)
    client = daemon.connect("serve").send(b"one ten\n" * 6000 + b"half a docu")
    client.read()
    client.reset()
    assert daemon.await_documents(6001)["documents"]["rejected"] == 1


@pytest.mark.parametrize("keeps_sending", [False, True])
def test_a_slow_reader_gets_every_reply_when_the_daemon_stops(start, digits, keeps_sending):
    daemon = start(
        "-m", digits, "--serve", 0, "--set", f"drain_timeout={0 if keeps_sending else 100}"
    )
    client = daemon.connect("serve", receive_buffer=65536).send(b"one\n" * 6000)
    daemon.await_documents(6000)
    daemon.terminate()
    if not keeps_sending:
        client.end()
    replies = []
    for _ in range(6):
        time.sleep(0.3)
        replies += client.send(b"x").read(1000) if keeps_sending else client.read(1000)
    assert outcomes(replies) == [1] * 6000
    assert client.read_rest() == [{"event_type": "closing", "next_seq": 6000}]
    assert daemon.wait() == 0


def test_rotating_a_full_output_tears_no_line(start, digits, tmp_path):
    path = tmp_path / "out"
    daemon = start(
        "-m",
        digits,
        "--serve",
        0,
        "--output",
        path,
        wrapper=("sh", "-c", 'ulimit -f 20; exec "$@"', "sh"),
    )
    daemon.connect("serve").exchange([b"one\n" * 100])
    wait_until(lambda: "inputs wait" in daemon.log())
    path.rename(tmp_path / "old")
    daemon.process.send_signal(signal.SIGHUP)
    wait_until(lambda: "written again" in daemon.log())
    written = parse((tmp_path / "old").read_bytes()) + parse(path.read_bytes())
    assert [event["seq"] for event in written] == list(range(100))


def test_running_out_of_descriptors_only_delays_clients(start, digits):
    daemon = start(
        "-m", digits, "--serve", 0, wrapper=("sh", "-c", 'ulimit -n 24; exec "$@"', "sh")
    )
    clients = [daemon.connect("serve") for _ in range(40)]
    wait_until(lambda: "cannot accept" in daemon.log())
    assert [outcomes(client.exchange([b"one"])) for client in clients] == [[1]] * 40


@pytest.mark.heavy
def test_memory_is_flat_while_10_gb_flow_through(start, digits):
    daemon = start(
        "-m", digits, "--listen", 0, "--publish", 0, "--threads", 2, "--output", os.devnull
    )
    idle = daemon.subscribe()
    rounds = 10**10 // len(ORDINARY) // 4 + 1

    def feed():
        client = daemon.connect("listen")
        for _ in range(rounds):
            client.send(ORDINARY)
        client.close()

    feeds = [threading.Thread(target=feed) for _ in range(4)]
    for thread in feeds:
        thread.start()
    for thread in feeds:
        thread.join()
    assert daemon.await_documents(4 * rounds * 400)["documents"]["scored"] == 4 * rounds * 400
    assert daemon.peak_megabytes() < 256
    idle.close()
