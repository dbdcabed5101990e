import os

import pytest

from shepdog_sidecar.claim import Reader, base
from shepdog_sidecar.errors import HarnessError


@pytest.fixture(scope="session")
def base_folder():
    """The real base, from the hub or from this user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get(base.VARIABLE) == "none":
            patch.delenv(base.VARIABLE)
        try:
            return base.obtain("encoder", print)
        except HarnessError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(error.problem)


@pytest.fixture
def encoder(base_folder, monkeypatch):
    monkeypatch.setenv(base.VARIABLE, str(base_folder))
    return Reader("encoder")


@pytest.fixture(params=["small", pytest.param("encoder", marks=pytest.mark.slow)])
def reader(request):
    return Reader("small") if request.param == "small" else request.getfixturevalue("encoder")
