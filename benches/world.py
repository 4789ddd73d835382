"""A throwaway home with a bare remote and a clone, and the means to time things in it."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

ROOT = Path(__file__).resolve().parent.parent
GIT = shutil.which("git") or sys.exit("the benchmarks need git")
CEILING = os.environ.get("CEILING_BIN", "")


class World:
    """`app` is on `topic`, one commit ahead of the remote. kubectl and cargo are stand-ins that do nothing."""

    def __init__(self, mode: str, seal: str = "off") -> None:
        self.dir = Path(tempfile.mkdtemp(prefix="ceiling-bench-")).resolve()
        for name in ["app", "bin", "home", "tmp"]:
            (self.dir / name).mkdir()
        (self.dir / "bin/ceiling").symlink_to(CEILING)
        for tool in ["kubectl", "cargo"]:
            (self.dir / "bin" / tool).symlink_to("/bin/true")
        (self.dir / "home/.gitconfig").write_text("[user]\nname=A\nemail=a@example.invalid\n[alias]\nst=status -s\n")
        self.env = {
            "PATH": f"{self.dir}/bin:{Path(GIT).parent}:/usr/bin:/bin",
            "HOME": f"{self.dir}/home",
            "TMPDIR": f"{self.dir}/tmp",
            "CEILING_HOME": f"{self.dir}/state",
            "CEILING_BIN": CEILING,
            "CEILING_SEAL": seal,
            "GIT_CONFIG_NOSYSTEM": "1",
            "WORLD": str(self.dir),
        }
        self.sh("""git init -q --bare -b main ../remote.git; git init -q -b main; git remote add origin $WORLD/remote.git
            echo 1 > a; git add a; git commit -qm one; git switch -qc topic; git push -qu origin main topic
            echo 2 > b; git add b; git commit -qm two; ceiling agent add dev""")
        self.person("mode", "dev", mode)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.person("stop")
        shutil.rmtree(self.dir)

    def call(self, argv: Sequence[str], stdin: str = "", status: int = 0) -> str:
        done = subprocess.run(
            argv, cwd=self.dir / "app", env=self.env, input=stdin, capture_output=True, text=True, check=False
        )
        if done.returncode != status:
            sys.exit(f"{argv} exited {done.returncode}: {done.stderr[-2000:]}")
        return done.stdout

    def sh(self, line: str, stdin: str = "") -> str:
        return self.call(["bash", "-ec", line], stdin)

    def agent(self, line: str, status: int = 0) -> str:
        return self.call(["ceiling", "run", "--", "bash", "-c", line], status=status)

    def person(self, *args: str) -> Any:
        return json.loads(self.call(["ceiling", *args, "--json"]))

    def authority_peak_mb(self) -> float:
        pid = (self.dir / "state/authority/lock").read_text().strip()
        peak = next(line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmHWM"))
        return int(peak.split()[1]) / 1000


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(contenders: dict[str, Callable[[int], float]], rounds: int) -> dict[str, float]:
    """Interleaves the contenders, so that whatever else the machine does falls on all alike."""
    times = [{name: timed(number) for name, timed in contenders.items()} for number in range(rounds)]
    return {name: statistics.median(each[name] for each in times) for name in contenders}


def report(what: str, figure: float, unit: str, goal: str = "") -> None:
    print(f"{what:<58} {figure:>10,.2f} {unit:<4} {goal}", flush=True)
