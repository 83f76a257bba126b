"""`count` behind a service that runs flat out: its CPU time against the service's, and its memory.

Simulated walkers come for 4 s each at 64 cameras. A round's streams end, and the next round's have new clocks.
"""

import json
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import click
from streamstyle.services.children import child

from .rig import served
from .tables import print_table
from .traffic import END, FPS, Shape, stream, topic

SOURCES, VISITS, VISIT_SECONDS = 64, 16, 4


def traffic():
    messages = []
    for visit in range(VISITS):
        streams = [stream(Shape(), source, VISIT_SECONDS * FPS, 10.0 * visit) for source in range(SOURCES)]
        messages += [
            (topic(n), body) for instant in zip(*streams, strict=True) for n, body in enumerate(instant)
        ]
    return messages + [(topic(source), END) for source in range(SOURCES)]


@click.command(help=__doc__)
@click.option("--rounds", default=40)
def main(rounds):
    messages, rows = traffic(), []
    with served(prefix=b"status/") as rig, tempfile.TemporaryDirectory() as folder:
        flags = (
            "--from",
            rig.consumer.last_endpoint.decode(),
            "--every",
            "10s",
            "--line",
            "960,0,960,1080",
            "--json",
        )
        out = Path(folder, "counts.json")
        with (
            out.open("w") as file,
            child(
                "count", *flags, "--out", Path(folder, "counts.csv"), stdout=file, stderr=subprocess.PIPE
            ) as process,
        ):
            next(line for line in process.stderr if line.startswith("Counting."))
            counter = replace(rig, pid=process.pid)
            for number in range(1, rounds + 1):
                before = rig.cpu()[0], counter.cpu()[0]
                rig.send(messages)
                rig.status_after(number * len(messages))
                serving, counting = rig.cpu()[0] - before[0], counter.cpu()[0] - before[1]
                if number in (1, rounds // 4, rounds // 2, rounds):
                    rows.append(
                        (
                            f"{number * SOURCES * VISITS:,}",
                            f"{counting / serving:.2f}",
                            f"{counter.megabytes():.1f}",
                        )
                    )
            process.terminate()
            process.wait(60)
        counts = [json.loads(line) for line in out.read_text().splitlines()]
    print_table(("Visitors sent", "CPU time of `count` over `serve`'s", "MB"), rows)
    behind = sum("counter_behind" in count["incomplete"] for count in counts)
    print(
        f"\nCounted {sum(count['people'] or 0 for count in counts):,}, and fell behind in {behind} periods."
    )


if __name__ == "__main__":
    main()
