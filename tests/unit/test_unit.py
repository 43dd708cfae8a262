"""Runs each C unit test, as built and under ASan and UBSan."""
import subprocess

import pytest

from tests.support import BUILD, ROOT, run

SKIPPED = 77
PLAIN = BUILD / "unit-tests"


@pytest.mark.parametrize("name", run(PLAIN, "--list").stdout.split())
def test_unit(name):
    for program in PLAIN, BUILD / "sanitized/unit-tests":
        result = subprocess.run([program, name], cwd=ROOT, capture_output=True, text=True)
        if result.returncode == SKIPPED:
            pytest.skip(result.stderr.strip())
        assert result.returncode == 0, f"{program}:\n{result.stderr}"
