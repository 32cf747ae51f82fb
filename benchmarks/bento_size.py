"""The installed size of bentos, and their time from `bentoml serve` to /readyz.

Each bento's requirements are installed in an environment of its own, which holds no demur.
"""

import argparse
import subprocess
import time
import venv
from collections import defaultdict
from pathlib import Path
from statistics import median

from common import WORK
from serve_common import report, started


def environment(bento: Path) -> Path:
    folder = WORK / f"bento-{bento.parent.name}-{bento.name}"
    if not (folder / "bin" / "bentoml").exists():
        venv.create(folder, with_pip=True)
        requirements = bento / "env" / "python" / "requirements.txt"
        subprocess.run([folder / "bin" / "pip", "install", "-qr", requirements], check=True)
    return folder


def megabytes(*folders: Path) -> int:
    files = [path for folder in folders for path in folder.rglob("*") if path.is_file()]
    return round(sum(path.lstat().st_size for path in files) / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bentos", nargs="+", type=Path, help="from `bentoml get TAG -o path`")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    environments = {bento: environment(bento) for bento in options.bentos}
    seconds = defaultdict(list)
    for _ in range(options.repeats):
        for bento, folder in environments.items():
            start = time.perf_counter()
            with started([folder / "bin" / "bentoml", "serve", bento], cwd=folder):
                seconds[bento].append(time.perf_counter() - start)
    table = [
        {
            "bento": bento.parent.name,
            "installed MB": megabytes(bento, folder),
            "packages": len(list(folder.glob("lib/*/site-packages/*.dist-info"))),
            "seconds to ready": round(median(seconds[bento]), 1),
        }
        for bento, folder in environments.items()
    ]
    report("bento-size", table)


if __name__ == "__main__":
    main()
