import shutil
import tempfile
from pathlib import Path

import pytest

from tests.service.support import make
from tests.support import BUILD, STALLSCOPE, WORKLOADS, background, compile_c


@pytest.fixture(scope="session")
def workload(tmp_path_factory):
    return compile_c(WORKLOADS / "three_to_one.c",
                     tmp_path_factory.mktemp("workload") / "three_to_one", "-fno-ipa-sra")


@pytest.fixture
def busy(workload):
    with background(workload) as process:
        yield process


@pytest.fixture
def public():
    """A folder that other users can enter, with a copy of the binary."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copy(STALLSCOPE, folder)
        yield folder


@pytest.fixture(scope="session")
def package():
    make("deb", "DEB_BUILD_OPTIONS=parallel=2")
    (path,) = (BUILD / "deb").glob("stallscope_*.deb")
    return path
