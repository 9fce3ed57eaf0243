"""The benchmark's rows for what the host spends on a device that takes no time."""
import json
import os
import re
import subprocess
from functools import partial
from pathlib import Path

from corpora import Corpora
from drive import Command, cpu_seconds_of
from rows import Figure, Sample, scaled

# As for a GPU.
TUNING = dict(kernel="group", group_size=128, batch_bytes=4 << 20, filter=True, copy=True)


class Instant:
    def __init__(self, made: Corpora) -> None:
        self.made = made

    def run(self, model: Path, text: Path | str) -> tuple[float, str]:
        """CPU seconds, and what the stand-in reported."""
        listing = subprocess.check_output([self.made.gramsift, "devices"], text=True)
        device = re.search(r"^opencl:0 +(.*): [CG]PU.*\n.*(, driver .*)", listing, re.MULTILINE)
        if not device:
            raise SystemExit("the instant device needs an OpenCL driver, such as PoCL")
        tuning = self.made.folder / "instant.json"
        tuning.write_text(json.dumps({device[1] + device[2]: TUNING}))
        library = (self.made.folder.parent / "instant-device.so").resolve()
        environment = {**os.environ, "GRAMSIFT_TUNING": str(tuning), "LD_PRELOAD": str(library)}
        command: Command = [self.made.gramsift, "classify", "--engine=opencl:0", "--threads=1"]
        with subprocess.Popen(
            [*command, f"-m{model}", text],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=environment,
        ) as process:
            assert process.stderr
            report = process.stderr.read().decode()
            return cpu_seconds_of(process), report

    def job(self, is_short: bool) -> tuple[Path, Path]:
        text = self.made.prose("20ng.test", 130) if is_short else self.made.news()
        return self.made.trained(None if is_short else 0), self.made.bulk(text)

    def speed(self, is_short: bool) -> float:
        """Without the time that the driver takes to start."""
        model, text = self.job(is_short)
        idle = min(self.run(model, os.devnull)[0] for _ in range(2))
        return text.stat().st_size / (self.run(model, text)[0] - idle)

    def share_read_back(self) -> Sample:
        model, text = self.job(True)
        return int(self.run(model, text)[1].split()[-1]) / text.stat().st_size, ""

    def figures(self) -> list[Figure]:
        heading = "Bytes read back for each byte of input"
        return [
            Figure("instant-large", "host, 2 KB", scaled(partial(self.speed, False))),
            Figure("instant-small", "host, 130 B, 20 labels", scaled(partial(self.speed, True))),
            Figure("instant-back", "130 B, 20 labels", self.share_read_back, heading, 0.3, True, 1),
        ]
