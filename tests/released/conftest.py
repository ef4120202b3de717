import json
import shutil

import numpy as np
import pytest
from released_runs import STORED


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A copy of what the first release left behind, as the current folder."""
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def unbroken():
    """The volumes that the first release computed when nothing interrupted it."""
    return dict(np.load(STORED / "unbroken.npz"))


@pytest.fixture(scope="session")
def printed():
    """The JSON and the help that the first release printed."""
    return json.loads((STORED / "printed.json").read_text())
