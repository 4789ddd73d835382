"""Large inputs, each also at a tenth of its size. Ten times the size should cost no more than about ten times."""

import json
import os
import sqlite3
import statistics
from collections.abc import Callable, Iterator

from world import World, report, seconds

HELD = 75
Timings = Iterator[tuple[str, float]]


def history(world: World, commits: int, refs: int) -> None:
    """Adds commits to `topic`, and `many/N` branches along them."""
    who = "committer A <a@example.invalid> 0 +0000"
    stream = ["reset refs/heads/topic\nfrom refs/heads/main\n"]
    stream += [
        f"commit refs/heads/topic\nmark :{n + 1}\n{who}\ndata 0\nM 644 inline f\ndata <<E\n{n}\nE\n"
        for n in range(commits)
    ]
    stream += [f"reset refs/heads/many/{n}\nfrom :{n * (commits // refs) + 1}\n" for n in range(refs)]
    world.sh("git fast-import --quiet --force; git reset -q --hard; git pack-refs --all", "".join(stream))


def large_repository(world: World, size: int) -> Timings:
    history(world, 10_000 * size, 1000 * size)
    world.sh(
        "git push -q origin 'refs/heads/*:refs/heads/*'; git pack-refs --all; git -C ../remote.git pack-refs --all"
    )
    world.sh("git commit -q --allow-empty -m more")
    yield "100,000 commits, 10,000 refs: a held push", seconds(lambda: world.agent("git push origin HEAD:main", HELD))
    yield "  a released push", seconds(lambda: world.agent("git push -q"))


def many_refs(world: World, size: int) -> Timings:
    history(world, 200 * size, 100 * size)
    push = "git push -q origin 'refs/heads/many/*:refs/heads/many/*'"
    yield "a push of 1,000 refs: new, released", seconds(lambda: world.agent(push))
    world.sh(
        "git update-ref --stdin",
        "".join(f"update refs/heads/many/{n} topic~{100 * size - n - 1}\n" for n in range(100 * size)),
    )
    world.person("mode", "dev", "edits")
    yield "  each moved forward, held", seconds(lambda: world.agent(push, HELD))
    world.person("approve", world.person("pending")[0]["id"])
    yield "  approved", seconds(lambda: world.agent(push))


def large_diff(world: World, size: int) -> Timings:
    world.sh(
        f"for i in $(seq {10 * size}); do head -c 750000 /dev/urandom | base64 > f$i; done; git add .; git commit -qm x"
    )
    yield "a held push with a 100 MB diff", seconds(lambda: world.agent("git push origin HEAD:main", HELD))


def large_tree(world: World, size: int) -> Timings:
    for directory in range(100 * size):
        os.makedirs(world.dir / f"app/tree/{directory}")
        for name in range(100):
            (world.dir / f"app/tree/{directory}/{name}").write_text(str(name))
    world.sh("git add .; git -c gc.auto=0 commit -qm tree; sleep 1; git status")
    yield "a held deploy in a tree of 100,000 files", seconds(lambda: world.agent("kubectl apply -f a", HELD))
    yield "  naming the whole tree", seconds(lambda: world.agent("kubectl apply -R -f tree", HELD))


def long_line(world: World, size: int) -> Timings:
    for name, part in [("text", "echo " + "x" * 1000 + "\n"), ("commands", "git status -s | wc -l; ")]:
        asked = {"action": {"actionType": "terminal", "command": part * (104_000 * size // len(part))}}
        yield f"a 1 MiB line of {name}", seconds(lambda: world.call(["ceiling", "decide"], json.dumps(asked)))  # noqa: B023


def many_patterns(world: World, size: int) -> Timings:
    patterns = [f"Terminal(git verb{n} --flag:*)" for n in range(100 * size)]
    (world.dir / "state/permissions.json").write_text(json.dumps({"deny": patterns}))
    yield (
        "1,000 patterns: 100 ordinary git calls",
        seconds(lambda: world.agent("for i in $(seq 100); do git version; done")),
    )


def long_log(world: World, size: int) -> Timings:
    world.agent("git commit --allow-empty -m x; git push origin HEAD:main", HELD)
    world.person("stop")
    with sqlite3.connect(world.dir / "state/authority/store.db") as store:
        rows = f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {100_000 * size})"
        store.execute(
            f"{rows} INSERT INTO audit (at, event, agent, body) SELECT at, event, agent, body FROM n, audit WHERE seq = 3"
        )
        columns = "agent, action_type, status, fingerprint, subject, state, body"
        store.execute(
            f"{rows} INSERT INTO actions (id, {columns}) SELECT 'x' || i, {columns} FROM n, actions WHERE seq = 1 AND i % 2"
        )
    store.close()
    world.person("pending")
    commands = [
        ["pending"],
        ["notifications"],
        ["log", "-n", "50"],
        ["log", "-n", "50", "--agent", "dev", "--event", "proposed_action.denied"],
    ]
    for args, label in zip(
        commands, ["a million audit rows: pending", "  notifications", "  log", "  log, filtered"], strict=True
    ):
        yield label, statistics.median(seconds(lambda: world.person(*args)) for _ in range(5))  # noqa: B023
    yield "  log --json, all of it", seconds(lambda: world.sh("ceiling log --json > /dev/null"))


CASES: list[Callable[[World, int], Timings]] = [
    large_repository,
    many_refs,
    large_diff,
    large_tree,
    long_line,
    many_patterns,
    long_log,
]


def main() -> None:
    for case in CASES:
        with World("auto") as world:
            tenth = dict(case(world, 1))
        with World("auto") as world:
            for label, took in case(world, 10):
                report(label, 1000 * took, "ms", f"{took / tenth[label]:.1f}x a tenth of the size")
