"""How often `monitor`, `renew` and `tune` mislead, in simulated worlds whose truth is known.

    python benchmarks/worlds.py              # resumes. Delete the results to start again
    python benchmarks/worlds.py --replay 17  # one world, with the statements checked every day

The worlds are those of tests/world.
"""

import argparse
import gc
import logging
import sys
import time
import traceback
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from pprint import pprint

import pandas as pd
from common import HERE, RESULTS, Log, print_table

sys.path.append(str(HERE.parent / "tests"))
from world.figures import CERTIFIED, TARGETS
from world.stories import draw_story, play

logging.getLogger("demur").setLevel(logging.ERROR)


def measure(seed: int) -> dict:
    """Return one world's figures, and the first statement that was false in it."""
    started, row = time.process_time(), {"seed": seed}

    @contextmanager
    def noting_faults() -> Iterator[None]:
        try:
            yield
        except Exception as error:
            print(f"In world {seed}:", traceback.format_exc(limit=-4), file=sys.stderr)
            place = traceback.extract_tb(error.__traceback__)[-1]
            row.setdefault("fault", f"{type(error).__name__} in {place.name}, line {place.lineno}")

    with noting_faults():
        row |= play(seed, checks_every_day=False, checking=noting_faults)
    return row | {"cpu_seconds": round(time.process_time() - started, 1)}


def report(worlds: pd.DataFrame) -> None:
    worlds = worlds.set_index("seed").reindex(columns=["fault", *TARGETS, *CERTIFIED])
    rows = {}
    for figure, target in TARGETS.items():
        failures = worlds[figure].dropna()
        rows[figure] = {
            "worlds": len(failures),
            "result": f"{failures.mean():.1%}",
            "target": f"at most {target:.0%}",
            "worst seeds": " ".join(map(str, failures[failures > 0].nlargest(6).index)),
        }
    print_table(pd.DataFrame.from_dict(rows, orient="index").rename_axis("figure"))
    print()
    for figure in CERTIFIED:
        print(f"{figure} in {worlds[figure].sum():.0f} worlds.")
    print(f"A statement was false in {worlds.fault.count()} of {len(worlds)} worlds.")
    for fault, seeds in worlds.groupby("fault").groups.items():
        print(f"  {fault}: {len(seeds)}, such as seeds", *seeds[:6])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--worlds", type=int, default=300)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--results", type=Path, default=RESULTS / "worlds.csv")
    parser.add_argument("--replay", type=int, metavar="SEED")
    options = parser.parse_args()
    if options.replay is not None:
        pprint(draw_story(options.replay))
        pprint(play(options.replay))
        return
    log = Log(options.results)
    seeds = [seed for seed in range(options.worlds) if not log.holds(seed=seed)]
    gc.freeze()  # or a sixth of the time goes on searching the libraries for garbage
    with ProcessPoolExecutor(options.processes) as pool:
        for figures in pool.map(measure, seeds):
            log.add([figures])
    report(log.rows)


if __name__ == "__main__":
    main()
