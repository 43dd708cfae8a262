"""Writes a fuzz target's seeds into a folder: python3 -m tests.fuzz.corpus NAME FOLDER"""
import importlib
import sys
from pathlib import Path


def write_seeds(target: str, folder: Path) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, seed in enumerate(importlib.import_module(f"tests.fuzz.{target}_seeds").seeds()):
        paths.append(folder / f"seed-{number}")
        paths[-1].write_bytes(seed.encode() if isinstance(seed, str) else seed)
    return paths


if __name__ == "__main__":
    write_seeds(sys.argv[1], Path(sys.argv[2]))
