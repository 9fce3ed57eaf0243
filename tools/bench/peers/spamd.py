"""The benchmark's report on the spamd door, beside rspamd with only its Bayes classifier."""
import mailbox
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from corpora import Corpora
from drive import PATIENCE, Daemon, wait_until
from rows import ROUNDS

RATE = 500  # messages a second, for the delays

# A mapped file spares it the trips to Redis. No module or rule is loaded.
RSPAMD_SETTINGS = """
options {{ filters = ""; tempdir = "{folder}"; hs_cache_dir = "{folder}"; pidfile = "{folder}/pid";
           url_tld = "{share}/effective_tld_names.dat"; dns {{ nameserver = "127.0.0.1:1"; }} }}
lang_detection {{ languages = "{share}/languages"; }}
logging {{ type = "console"; level = "error"; }}
actions {{ reject = 15; add_header = 1; }}
worker "normal" {{ bind_socket = "127.0.0.1:{scanner}"; count = 1; }}
worker "controller" {{ bind_socket = "127.0.0.1:{controller}"; secure_ip = "127.0.0.1"; }}
classifier "bayes" {{
    tokenizer {{ name = "osb"; }}
    cache {{ name = "sqlite3"; path = "{folder}/learnt"; }}
    backend = "mmap"; min_tokens = 11; min_learns = 200;
    statfile {{ symbol = "BAYES_HAM"; spam = false; path = "{folder}/ham"; size = 256M; }}
    statfile {{ symbol = "BAYES_SPAM"; spam = true; path = "{folder}/spam"; size = 256M; }}
}}
"""


def ask(port: int, message: bytes) -> bytes:
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as line:
        line.sendall(b"SYMBOLS SPAMC/1.5\r\nContent-length: %d\r\n\r\n%s" % (len(message), message))
        reply = line.makefile("rb").read()
    if b" 0 EX_OK" not in reply:
        raise SystemExit(f"a message was answered with {reply!r}")
    return reply


def cpu_seconds(pid: int) -> float:
    """Of a running process and its children."""
    tasks = [*Path(f"/proc/{pid}/task").iterdir()]
    own = sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9
    children = [int(child) for task in tasks for child in (task / "children").read_text().split()]
    return own + sum(map(cpu_seconds, children))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Spamd:
    def __init__(self, build: Path, made: Corpora) -> None:
        self.build, self.made = build, made

    def messages(self, part: str) -> list[tuple[str, bytes]]:
        found = []
        for label in ("ham", "spam"):
            name = f"mail.{label}.{part}.mbox"
            box = mailbox.mbox(self.made.file(name, lambda: self.made.public(name)))
            found += [(label, box.get_bytes(key)) for key in box.keys()]
        return found

    @contextmanager
    def rspamd(self) -> Iterator[tuple[int, int]]:
        """Its process and its port, once it has learnt the training mail."""
        usr = self.build.resolve() / "servers/usr"
        share, scanner, controller = usr / "share/rspamd", free_port(), free_port()
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "conf").write_text(RSPAMD_SETTINGS.format(**locals()))
            paths = {"SHAREDIR": share, "LUALIBDIR": share / "lualib", "DBDIR": Path(folder)}
            command = [f"{usr}/bin/rspamd", "--no-fork", "--insecure", f"--config={folder}/conf"]
            command += [f"--var={name}={path}" for name, path in paths.items()]
            environment = {**os.environ, "LD_LIBRARY_PATH": f"{usr}/lib/rspamd"}
            process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
            try:
                wait_until(lambda: is_open(controller), "rspamd to start")
                for label, message in self.messages("train"):
                    teacher = HTTPConnection("127.0.0.1", controller, timeout=PATIENCE)
                    teacher.request("POST", f"/learn{label}", message)
                    teacher.getresponse().read()
                yield process.pid, scanner
            finally:
                process.terminate()
                process.wait()

    def delays(self, port: int, messages: list[bytes]) -> list[float]:
        """Each counts from when its message was due."""
        start = time.monotonic() + 0.1

        def send(number: int) -> float:
            due = start + number / RATE
            time.sleep(max(due - time.monotonic(), 0))
            ask(port, messages[number * 7 % len(messages)])
            return time.monotonic() - due

        with ThreadPoolExecutor(8) as pool:
            return sorted(pool.map(send, range(10 * RATE)))

    def print_all(self) -> None:
        test = self.messages("test")

        def measure(pid: int, port: int, symbol: bytes) -> tuple[float, int]:
            before = cpu_seconds(pid)
            errors = sum((symbol in ask(port, mail)) != (label == "spam") for label, mail in test)
            return len(test) / (cpu_seconds(pid) - before), errors

        model = Path(f"{self.made.mail_model()},target=spam")
        with Daemon(self.build, model, "--spamd=0") as daemon:
            port = daemon.ports["spamd"]
            delays = self.delays(port, [mail for _, mail in test])
            with self.rspamd() as peer:
                runs = [
                    (
                        *measure(daemon.process.pid, port, b"GRAMSIFT_MAIL"),
                        *measure(*peer, b"_SPAM"),
                    )
                    for _ in range(ROUNDS)
                ]
        ours, our_errors, theirs, their_errors = (float(median(one)) for one in zip(*runs))
        p50, p99 = (1000 * delays[len(delays) * share // 100] for share in (50, 99))
        is_short = ours < 10 * theirs or our_errors >= their_errors or p99 >= 5
        print(
            f"--spamd: {ours:.0f} messages per CPU second, {ours / theirs:.1f} times rspamd's "
            f"{theirs:.0f} (goal: 10), with {our_errors:.0f} errors against {their_errors:.0f}\n"
            f"  at {RATE} a second: p50 {p50:.2f} ms, p99 {p99:.2f} ms (goal: under 5)"
            f"{'  SHORT' if is_short else ''}"
        )
