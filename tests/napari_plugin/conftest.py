"""A real viewer, with the plugin in it."""

import gc
import sys
from pathlib import Path

import pytest

import rldecon


@pytest.fixture(scope="session")
def window(tmp_path_factory):
    """One for all tests, because it takes seconds to open."""
    import napari
    import npe2

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAPARI_CONFIG", str(tmp_path_factory.mktemp("napari") / "settings.yaml"))
        manifest = npe2.PluginManifest.from_file(Path(rldecon.__file__).with_name("napari.yaml"))
        npe2.PluginManager.instance().register(manifest)
        viewer = napari.Viewer(show=False)
        # napari collects garbage whenever it drops a layer, which would go over all its modules.
        gc.freeze()
        yield viewer
        viewer.close()


@pytest.fixture
def viewer(window, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield window
    window.window._qt_window.hide()
    window.layers.clear()


@pytest.fixture
def widget(viewer):
    dock, widget = viewer.window.add_plugin_dock_widget("rldecon", "Deconvolve")
    yield widget
    viewer.window.remove_dock_widget(dock)
    widget.deleteLater()


@pytest.fixture(autouse=True)
def no_exception_in_a_slot(monkeypatch):
    """Qt only prints them."""
    raised = []
    monkeypatch.setattr("sys.excepthook", lambda _, error, __: raised.append(error))
    yield
    if raised:
        raise raised[0]


@pytest.fixture
def pip_command(tmp_path):
    """The command as pip installs it, which reads vendors' files."""
    script = tmp_path / "bin/rldecon"
    script.parent.mkdir()
    script.write_text(
        f"#!{sys.executable}\nimport sys\nsys.path[:0] = {sys.path}\n"
        "from _rldecon_launcher.command import main\nmain()\n"
    )
    script.chmod(0o755)
    return script
