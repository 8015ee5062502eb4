"""The table of all features, each beside its fastest peer or a floor."""

from runs import Places, Run, alternate, script, worker
from tables import duration, publish, table, times


def rows_of(run: Run, subject: str) -> list[list[str]]:
    """The worker names each work as its title, a tab, and the title of its floor."""
    rows = []
    for work, subjects in alternate({subject: run}).items():
        title, floor = work.split("\t")
        rounds = subjects[subject]
        ratio = times(rounds.median() / rounds.median("floor"))
        time = f"{duration(rounds.median())} ±{rounds.spread():.0%}"
        rows.append([title, time, f"**{ratio}** {floor}"])
    return rows


def features(places: Places) -> None:
    dhttool = places.build / "bin/dhttool"
    tables = {
        "codecs": [script(places.hivemind, "codecs_and_hashes.py")],
        "services": [
            script(places.hivemind, "services.py"),
            script(places.hivekad, "subkeys.py", dhttool),
        ],
        "events": [script(places.hivemind, "events.py", dhttool)],
        "from_cpp": [worker(places.build / "bench/every_feature")],
        "commands": [
            script(places.hivekad, "commands.py", dhttool),
            script(places.hivemind, "backups.py", dhttool),
        ],
    }
    for name, runs in tables.items():
        rows = [row for run in runs for row in rows_of(run, name)]
        publish(name, table(["Work", "Time", "Against"], rows))
