"""One libFuzzer process. It goes on after a finding, and keeps the shortest input for each place that failed."""

import hashlib
import random
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

import atheris

from tests.fuzz import catalogue
from tests.fuzz.mutation import Mutator


class Session:
    def __init__(self, target, folder):
        self.target, self.folder = target, folder
        self.labels, self.shortest = Counter(), {}
        self.reported = 0.0

    def execute(self, data):
        try:
            self.labels[self.target.run(data)] += 1
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # a Rust panic is not an Exception
            self.labels["FAILED"] += 1
            self.keep(data, error)
        # libFuzzer ends the process without returning, so the last of these lines is the report.
        if time.monotonic() - self.reported > 0.2:
            self.reported = time.monotonic()
            counts = ", ".join(f"{label} {count:,}" for label, count in self.labels.most_common())
            print(f"ran {self.labels.total():,} inputs ({counts})", flush=True)

    def keep(self, data, error):
        frames = traceback.extract_tb(error.__traceback__)
        frame = next(item for item in reversed(frames) if "site-packages" not in item.filename)
        place = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        path = self.folder / "findings" / hashlib.sha256(place.encode()).hexdigest()[:12]
        if place not in self.shortest:
            print(f"finding {place}: {path}", flush=True)
        if len(data) < self.shortest.get(place, sys.maxsize):
            self.shortest[place] = len(data)
            path.write_bytes(data)
            path.with_suffix(".txt").write_text("".join(traceback.format_exception(error)), errors="replace")


def main(name, seconds, folder):
    with atheris.instrument_imports(include=["ledger"]):  # stays in force, since the product imports lazily
        target = catalogue.load(name)
        seeds = [*target.inputs(), *catalogue.regressions(name).values()]
        for seed in seeds:
            (folder / "corpus" / hashlib.sha256(seed).hexdigest()).write_bytes(seed)
        mutator = Mutator(target, seeds, lambda *args: atheris.Mutate(*args))  # Fuzz() binds this name again
        flags = [f"-max_total_time={seconds}", f"-max_len={2 * max(map(len, seeds)) + 4096}", "-timeout=30"]
        flags.append("-mutate_depth=2")
        atheris.Setup(
            [sys.argv[0], *flags, f"-artifact_prefix={folder}/findings/", str(folder / "corpus")],
            Session(target, folder).execute,
            custom_mutator=lambda data, most, seed: mutator.mutate(data, most, random.Random(seed)),
        )
        atheris.Fuzz()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
