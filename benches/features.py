"""Times each feature through the command line, from a saved case, and prints the table of docs/performance.md."""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

from product import print_header, print_row

RUNS = 2


def seconds(binary: Path, *words: object) -> float | None:
    """The best of a few runs, or `None` where the command is refused."""
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        if subprocess.run([str(binary), "--device", "cpu", *map(str, words)], capture_output=True).returncode:
            return None
        times.append(time.perf_counter() - start)
    return min(times)


def column(binary: Path, scan: Path, reference: Path, scratch: Path) -> tuple[str, dict[str, float | None]]:
    """The size of the scan's first part, and each feature's time."""
    case, plan = scratch / "case.calvaria", scratch / "plan"
    times = {"From the scan": seconds(binary, "plan", scan, "-o", plan, "--force", "--save-case", case)}
    length_mm, width_mm, _ = json.loads((plan / "report.json").read_text())["implants"][0]["size_mm"]
    times["Check a part made elsewhere"] = seconds(binary, "check", plan / "implant-1.stl", case)
    options: dict[str, list[object]] = {
        "Export the case as it is": [],
        "Another thickness, with the scalp's figures": ["--thickness", 4],
        "The mirror": ["--contour", "mirror"],
        "An earlier scan": ["--reference", reference],
        "In two pieces": ["--split", 2],
        "DICOM too": ["--dicom"],
    }
    for name, words in options.items():
        times[name] = seconds(binary, "plan", case, "-o", plan, "--force", *words)
    return f"{length_mm:.0f} × {width_mm:.0f} mm", times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reference", type=Path, help="a head before any operation")
    parser.add_argument("scans", type=Path, nargs="+", help="the same head with a defect, each as a DICOM folder")
    parser.add_argument("--binary", type=Path, default=Path(__file__).parent.parent / "target/release/calvaria")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sizes, columns = zip(
            *(column(args.binary, scan, args.reference, Path(scratch)) for scan in args.scans), strict=True
        )
    print_header("Whole process", *sizes)
    for name in columns[0]:
        print_row(name, *("refused" if times[name] is None else f"{times[name]:.1f} s" for times in columns))


if __name__ == "__main__":
    main()
