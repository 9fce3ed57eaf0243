"""TLS, stalled clients, and the log."""
import os
import socket
import ssl
import subprocess
import time

import pytest

from harness import certify, events, jsonl, outcomes, run, wait_until


def context(keys, identity=None, version=None):
    made = ssl.create_default_context(cafile=keys["authority"])
    made.maximum_version = version or made.maximum_version
    if identity:
        made.load_cert_chain(keys[identity])
    return made


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_every_door_with_client_certificates(start, digits, keys, version):
    spec = f"0,certificate={keys['server']},client_ca={keys['authority']}"
    daemon = start("-m", digits, *(f"--{d}={spec}" for d in ("listen", "serve", "publish", "http")))
    tls = context(keys, "client", version)
    subscriber = daemon.subscribe({}, tls=tls, receive_buffer=4096)
    daemon.connect("listen", tls=tls).send(b"one ten\n" * 50000).close()
    daemon.await_documents(50000)
    assert outcomes(subscriber.read(50000)) == [11] * 50000
    assert outcomes(daemon.connect("serve", tls=tls).send(b"ten\n").read()) == [10]
    client = daemon.http(tls)
    client.request("POST", "/classify", b"one\n" * 50000)
    assert client.getresponse().read().count(b'"score":1,') == 50000

    for identity in (None, "stranger"):
        with pytest.raises(OSError):
            daemon.connect("publish", tls=context(keys, identity, version)).socket.recv(1)[0]
    assert b"score" not in daemon.connect("serve").send(b"plain text\n").socket.recv(999)
    assert daemon.stats()["connections"]["tls_failed"] == 3
    assert "its certificate is refused" in daemon.log()


def test_send_speaks_tls(start, digits, keys):
    spec = f"0,certificate={keys['server']},client_ca={keys['authority']}"
    address = start("-m", digits, "--serve", spec).addresses["serve"]
    trusting = f"{address},ca={keys['authority']}"
    known = f"{trusting},certificate={keys['client']}"
    lines = jsonl({"text": "one " * 50} for _ in range(100000))
    assert outcomes(events("send", known, stdin=lines)) == [50] * 100000
    for target, cause in (
        (f"{address},tls=yes", "certificate is refused"),
        (f"{known},name=other.test", "hostname mismatch"),
        (trusting, "TLS failed"),
    ):
        assert cause in run("send", target, stdin=b"one\n", status=2).stderr


def test_client_certificates_stand_in_for_an_allow_rule(keys):
    def check(more, status):
        spec = f"0.0.0.0:7700,certificate={keys['server']}{more}"
        return run("--check", "--serve", spec, program="gramsiftd", status=status).stderr

    assert "client_ca" in check("", 2)
    assert "in order" in check(f",client_ca={keys['authority']}", 0)
    assert "mismatch" in check(f",allow=::1,key={keys['client']}", 2)


def test_an_expired_certificate_is_pointed_out(keys, write):
    command = ["openssl", "x509", "-in", keys["server"], "-signkey", keys["server"], "-days", "-1"]
    old = write("old.pem", subprocess.run(command, capture_output=True, check=True).stdout)
    for certificate, has_expired in (old, True), (keys["server"], False):
        door = f"--serve=0,certificate={certificate},key={keys['server']}"
        assert ("expired" in run("--check", door, program="gramsiftd").stderr) == has_expired


def test_a_reload_renews_the_certificate(start, keys, tmp_path):
    def serial():
        return daemon.connect("serve", tls=context(keys)).socket.getpeercert()["serialNumber"]

    daemon = start("--serve", f"0,certificate={keys['server']}")
    old = serial()
    keys["server"].write_text("broken")
    run("ctl", "-s", daemon.control, "reload", status=2)
    assert serial() == old
    certify(tmp_path, "server", keys["authority"])
    run("ctl", "-s", daemon.control, "reload")
    assert serial() != old


def test_silent_strangers_take_no_clients_place(start, keys):
    spec = f"0,certificate={keys['server']}"
    daemon = start("--serve", spec, "--set=max_connections=1", "--set=stall_timeout=2")
    silent = [daemon.connect("serve") for _ in range(5)]
    assert daemon.connect("serve", tls=context(keys)).send(b"a\n").read()[0]["tokens"] == 1
    assert [client.socket.recv(1) for client in silent] == [b""] * 5


def test_a_client_that_stalls_in_mid_document_is_cut(start, digits):
    daemon = start("-m", digits, "--serve=0", "--set=stall_timeout=0.5")
    idle = daemon.connect("serve").send(b'{"text":"one"}\n')
    stalled = daemon.connect("serve").send(b'{"text":"ten"}\n{"id":7,"text":"unfin')
    found = stalled.read_rest()
    assert outcomes(found) == [10, "truncated"] and found[1]["id"] == 7
    time.sleep(0.5)
    assert outcomes(idle.exchange([b'{"text":"ten"}\n'])) == [1, 10]
    assert daemon.stats()["connections"]["stalled"] == 1


def test_the_control_socket_is_for_its_owner_and_group(start):
    assert os.stat(start().control).st_mode & 0o777 == 0o660


def test_a_flood_of_messages_is_summed_up(start):
    daemon = start("--serve", "0,allow=192.0.2.0/24")
    host, port = daemon.addresses["serve"].split(":")
    for _ in range(200):
        socket.create_connection((host, port)).close()
    wait_until(lambda: daemon.stats()["connections"]["refused"] == 200)
    daemon.terminate()
    assert daemon.wait() == 0
    lines = [line for line in daemon.log().splitlines() if "refused" in line]
    left_out = sum(int(line.split("left out ")[1].split()[0]) for line in lines if "left" in line)
    assert len(lines) < 50 and left_out + sum("left" not in line for line in lines) == 200
