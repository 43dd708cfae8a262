"""Mangled names, some of them twice."""
from collections.abc import Iterable


def seeds() -> Iterable[str | bytes]:
    yield "_ZN4shop4CartIiE3addERKi\n_ZN4CartD0Ev\n_ZL4scanv\n_ZZ4mainE4once_0\n" * 4
    yield "_ZNSt6vectorIPN3BoxS0_EE5clearEv\n_ZN12_GLOBAL__N_14stepEv\n_ZN3VecIL4Kind2EED0Ev\n"
    yield "_ZN4shop3sum17h0123456789abcdefE\n" * 40
    yield f"_Z900{'t' * 900}v\n_Z901{'t' * 901}i\n" * 2
