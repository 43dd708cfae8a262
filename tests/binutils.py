"""What binutils says of a program: the independent source for `annotate`."""
import re
from pathlib import Path

from tests.support import run


def instructions(program: Path, function: str) -> dict[int, str]:
    """By address."""
    listing = run("objdump", f"--disassemble={function}", "--no-show-raw-insn", program).stdout
    return {int(address, 16): text
            for address, text in re.findall(r"^ +([0-9a-f]+):\t(.*)$", listing, re.MULTILINE)}


def source_lines(program: Path, addresses: list[int]) -> list[int]:
    places = run("addr2line", "-e", program, *map(hex, addresses)).stdout.splitlines()
    return [int(place.split(":")[1].split()[0].replace("?", "0")) for place in places]


def build_id(program: Path) -> str:
    return run("readelf", "-n", program).stdout.split("Build ID: ")[1].split()[0]


def extent(program: Path, function: str) -> dict[str, int]:
    """`start` in the file, `size` and `address`, as the table of functions has them."""
    listing = run("objdump", f"--disassemble={function}", "-F", program).stdout
    (offset,) = re.findall(rf"^[0-9a-f]+ <{function}> \(File Offset: (\w+)\)", listing, re.M)
    ((address, size),) = re.findall(rf"^(\w+) (\w+) \w {function}$",
                                    run("nm", "-S", program).stdout, re.M)
    return {"start": int(offset, 16), "size": int(size, 16), "address": int(address, 16)}
