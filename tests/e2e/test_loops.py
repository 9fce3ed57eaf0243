"""Several event loops must look like one from outside."""
import gzip
import ssl
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import pytest

import wire
from harness import jsonl, outcomes, parse, timeless, wait_until

FOUR_LOOPS = ("--set", "loops=4", "--threads", 3)


def numbered(client, count):
    """Each document's score says whose it is, and its id says which."""
    return jsonl({"id": n, "text": "one " * (client + 1) + "x " * (n % 700)} for n in range(count))


def by_stream(found):
    streams = defaultdict(list)
    for event in found:
        streams[event["stream"]].append(event)
    return streams.values()


def loads(daemon):
    return [loop["connections"] for loop in daemon.stats()["loops"]]


@pytest.mark.parametrize("flags, count", [(("--threads", 3), 3), (("--set=engine.loops=5",), 5)])
def test_the_loops_follow_the_threads_unless_they_are_set(start, digits, flags, count):
    assert len(loads(start("-m", digits, "--serve", 0, *flags))) == count


def test_a_connection_goes_to_the_least_loaded_loop(start, digits):
    daemon = start("-m", digits, "--serve", 0, *FOUR_LOOPS)
    clients = [daemon.connect("serve") for _ in range(8)]
    wait_until(lambda: loads(daemon) == [2] * 4)
    for client in clients[1], clients[5]:
        client.exchange([])
    wait_until(lambda: loads(daemon) == [2, 0, 2, 2])
    clients += [daemon.connect("serve") for _ in range(2)]
    wait_until(lambda: loads(daemon) == [2] * 4)


def test_each_stream_keeps_its_order_in_every_sink(start, digits, tmp_path):
    doors = ("--serve", 0, "--publish", 0, "--output", tmp_path / "out")
    daemon = start("-m", digits, *doors, *FOUR_LOOPS, "--set", "batch_bytes=64K")
    subscribers = [daemon.subscribe() for _ in range(2)]
    clients, count = 12, 1500

    def exchange(client):
        pack = gzip.compress if client % 2 else bytes
        return daemon.connect("serve").exchange([pack(numbered(client, count))])

    with ThreadPoolExecutor(clients) as threads:
        replies = list(threads.map(exchange, range(clients)))
    for client, reply in enumerate(replies):
        wanted = [(n, n, client + 1) for n in range(count)]
        assert [(event["seq"], event["id"], event["score"]) for event in reply] == wanted
    stats, total = daemon.stats(), clients * count
    assert stats["documents"] == {
        "received": total, "scored": total, "rejected": 0, "dropped": 0, "in_flight": 0,
    }
    assert sum(stats["labels"]["digits"].values()) == total
    assert stats["connections"]["accepted"] == clients + len(subscribers)
    published = [subscriber.read(total) for subscriber in subscribers]
    daemon.terminate()
    assert daemon.wait() == 0
    for sink in *published, parse((tmp_path / "out").read_bytes()):
        assert sorted(by_stream(sink), key=lambda events: events[0]["score"]) == replies


def test_a_reload_reaches_every_loop(start, digits, compile_list):
    daemon = start("-m", digits, "--serve", 0, *FOUR_LOOPS)
    clients = [daemon.connect("serve") for _ in range(4)]
    assert [outcomes(client.send(b"one\n").read()) for client in clients] == [[1]] * 4
    compile_list("one\t7\n", name="digits")
    assert daemon.connect("control").exchange([b"reload\n"])[0]["ok"]
    assert [outcomes(client.send(b"one\n").read()) for client in clients] == [[7]] * 4


def test_tls_clients_spread_over_the_loops(start, digits, keys):
    door = f"0,certificate={keys['server']},key={keys['server']}"
    daemon = start("-m", digits, "--serve", door, *FOUR_LOOPS)
    context = ssl.create_default_context(cafile=keys["authority"])
    clients = [daemon.connect("serve", tls=context) for _ in range(4)]
    assert [outcomes(client.send(b"ten\n").read()) for client in clients] == [[10]] * 4
    assert loads(daemon) == [1] * 4


def test_captures_on_different_loops_give_all_their_documents(start, digits, write, tmp_path):
    captures = []
    for n in range(4):
        frames = wire.Connection(40000 + n).talk(wire.get(b"one " * (n + 1)))
        captures += ["--pcap", write(f"{n}.pcap", wire.pcap(frames))]
    daemon = start("-m", digits, "--serve", 0, *captures, "--output", tmp_path / "out", *FOUR_LOOPS)
    daemon.await_documents(4)
    daemon.terminate()
    assert daemon.wait() == 0
    found = parse((tmp_path / "out").read_bytes())
    assert sorted(outcomes(found)) == [1, 2, 3, 4] and len(by_stream(found)) == 4


@pytest.mark.data
@pytest.mark.parametrize("engine", ["cpu", pytest.param("opencl", marks=pytest.mark.opencl)])
def test_real_news_gets_the_plain_kernels_verdicts(start, data, trained, engine):
    news = (data / "20ng.test.jsonl").read_bytes().splitlines(keepends=True)
    shares = [b"".join(news[n::6]) for n in range(6)]

    def verdicts(*flags):
        daemon = start("-m", trained("20ng"), "--serve", 0, *flags)
        with ThreadPoolExecutor(len(shares)) as threads:
            replies = threads.map(lambda share: daemon.connect("serve").exchange([share]), shares)
            return [timeless(reply) for reply in replies]

    found = verdicts("--engine", engine, *FOUR_LOOPS)
    assert sum(map(len, found)) == len(news)
    assert found == verdicts("--engine", "plain", "--threads", 1)
