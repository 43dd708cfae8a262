"""Perf maps as V8, the JVM and CPython write them, and lines that overlap."""
from collections.abc import Iterable


def seeds() -> Iterable[str | bytes]:
    yield "3ef414c0 398 RegExp:[{(]\n7f2a8c005e40 1f4 JS:*fib /srv/app.js:1:13\n"
    yield "0x00007f9c5cab6f80 0x00000000000000e8 int java.lang.String.hashCode()\r\n"
    yield "7f1b2c3d4000 b py::main:/srv/app.py\n\n7f1b2c3d400b b py::half a li"
    yield "1000 100 old\n1040 10 inside\n10f0 40 across\nffffffffffffff00 ff last.llvm.12\n"
    yield "".join(f"{0x1000 + 24 * n:x} {n % 50:x} f{n % 7}\n" for n in range(150))
