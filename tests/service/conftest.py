import shutil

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
def public(public_folder):
    """With a copy of the binary."""
    shutil.copy(STALLSCOPE, public_folder)
    return public_folder


@pytest.fixture(scope="session")
def package():
    make("deb", "DEB_BUILD_OPTIONS=parallel=2")
    (path,) = (BUILD / "deb").glob("stallscope_*.deb")
    return path
