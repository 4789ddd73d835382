"""What the seal adds: to a start, to a call, to a push through the gateway, and to a build."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from doors import PEERS, install_peers, timer
from world import GIT, World, medians, report

BWRAP = ["--unshare-user", "--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/home", "/bin/true"]
SOURCE = '#include <stdio.h>\n#include <stdlib.h>\nint f{0}(int x) {{ return printf("%d", abs(x) + {0}); }}\n'


def inside(floor: str) -> None:
    """Runs in a seal, in auto mode."""
    git = Path(os.environ["CEILING_GUARD"]) / "bin/git"
    if subprocess.run([git, "push", "origin", "HEAD:main"], capture_output=True, check=False).returncode != 75:
        sys.exit("the guard that is to be timed holds nothing")
    took = medians({"floor": timer(floor, "--version"), "ours": timer(git, "--version")}, 1000)
    pushes = medians({"push": timer(git, "push", "-q", "origin", "HEAD:refs/heads/a{}")}, 60)
    print(json.dumps(took | pushes))


def start(world: World, where: str, goal: str) -> None:
    codex = next(path for path in PEERS.glob("lib/**/vendor/**/codex") if path.is_file())
    os.chdir(world.dir / "app")
    contenders = {
        "codex": timer(codex, "sandbox", "--", "/bin/true", env=world.env),
        "cold": timer("/bin/true"),
        "bwrap": timer(shutil.which("bwrap") or sys.exit("this benchmark needs bwrap"), *BWRAP),
        "ours": timer(world.dir / "bin/ceiling", "run", "--", "/bin/true", env=world.env),
    }
    took = medians(contenders, 40)
    report(f"a sealed start {where}, against bwrap", took["ours"] / took["bwrap"], "x", goal)
    for name, label in [("ours", "ceiling"), ("bwrap", "bwrap"), ("codex", "codex sandbox")]:
        report(f"  {label}", 1000 * took[name], "ms")


def in_and_out(world: World, line: str, rounds: int) -> float:
    """How many times as long a line takes in a seal. `{}` in it is new each time."""

    def took(run: str, name: str) -> float:
        timed = f"s=$EPOCHREALTIME; {line.replace('{}', name)}; echo $s $EPOCHREALTIME"
        began, ended = map(float, world.call([*run.split(), "bash", "-ec", timed]).split())
        return ended - began

    times = medians({"out": lambda n: took("", f"out{n}"), "in": lambda n: took("ceiling run --", f"in{n}")}, rounds)
    return times["in"] / times["out"]


def main() -> None:
    install_peers()
    with World("auto", seal="on") as world:
        app = world.dir / "app"
        start(world, "in a small repository", "at most 4")

        (app / "floor.c").write_text(f'#include <unistd.h>\nint main(int c, char **v) {{ execv("{GIT}", v); }}\n')
        world.sh("cc -O2 floor.c -o floor")
        run = ["ceiling", "run", "--read", str(Path(__file__).parent), "--", "/usr/bin/python3", __file__, "./floor"]
        took = json.loads(world.call(run))
        bare = medians({"push": timer(GIT, "push", "-q", "origin", "HEAD:refs/heads/b{}", env=world.env)}, 60)
        report("pass-through, against the execv floor", took["ours"] / took["floor"], "x", "at most 1.10")
        report("a released push to a served path, against bare git", took["push"] / bare["push"], "x", "at most 2")

        for number in range(200):
            (app / f"{number}.c").write_text(SOURCE.format(number))
        report("a build of 200 C files", in_and_out(world, "cc -O2 -c [0-9]*.c", 7), "x", "at most 1.03")

        for number in range(20_000):
            (app / f"node_modules/p{number // 20}/d{number % 20}").mkdir(parents=True)
        start(world, "beside 20,000 directories", "")
        os.chdir("/")


if __name__ == "__main__":
    inside(sys.argv[1])
