"""The manual's commands run, its links lead somewhere, and it stays short and current."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import list_options
import pytest

import rldecon

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TENSORFLOW_PYTHON = os.environ.get("RLDECON_TENSORFLOW_PYTHON")
SMALL_RECORDING = "--shape 5,48,48 --frames 40"
# scripts/test runs this file, tests/install has the wheel, and test_pip_command.py the ND2.
RUN_ELSEWHERE = re.compile(r"(?m)^(scripts/(test|build-wheel)|pip install|rldecon run a\.nd2)\b.*")


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text())


def needs_tensorflow(block):
    return "--saved-model" in block


@pytest.fixture
def run(tmp_path, binary):
    """Runs a command in a small checkout, whose setup and build have nothing left to do."""
    shutil.copytree(ROOT / "data", tmp_path / "data")
    (tmp_path / "scripts").mkdir()
    shutil.copy(ROOT / "scripts/export_saved_model.py", tmp_path / "scripts")
    demo = Path(shutil.copy(ROOT / "scripts/demo", tmp_path / "scripts"))
    # Its recording is made smaller, to save time.
    demo.write_text(re.sub(r"--shape \S+ --frames \d+", SMALL_RECORDING, demo.read_text()))
    for script in ("setup", "build"):
        (tmp_path / "scripts" / script).symlink_to(shutil.which("true"))
    (tmp_path / "build/release").mkdir(parents=True)
    (tmp_path / "build/release/bin").symlink_to(binary.parent)

    def run_one(*command, python=sys.executable, **variables):
        path = os.pathsep.join([str(binary.parent), str(Path(python).parent), os.environ["PATH"]])
        package = str(Path(rldecon.__file__).parents[1])
        environment = {**os.environ, "PATH": path, "PYTHONPATH": package, **variables}
        subprocess.run(command, cwd=tmp_path, env=environment, check=True, timeout=300)

    return run_one


@pytest.mark.parametrize(
    "pages",
    [
        ["README.md"],
        ["docs/light-field.md", "docs/troubleshooting.md"],
        ["docs/stack.md"],
        ["docs/psf.md"],
        ["docs/recording.md"],
        ["docs/tensorflow.md"],
        ["docs/command-line.md"],
        ["docs/spectrum-files.md"],
        ["docs/python.md"],
    ],
    ids=lambda pages: Path(pages[0]).stem,
)
def test_every_command_runs(run, pages):
    for page in pages:
        commands, examples = blocks(page, "sh"), blocks(page, "python")
        assert commands or examples
        # A command in an indented or an unmarked block would escape this test.
        prose = re.sub(r"(?s)```(sh|python|toml)\n.*?```", "", (ROOT / page).read_text())
        assert not re.search(r"(?m)^(    |```)", prose)
        for block in commands:
            if needs_tensorflow(block):
                continue
            array = re.search(r"#SBATCH --array=0-(\d+)", block)
            script = RUN_ELSEWHERE.sub("", block).replace("--shape 41,", "--shape 3,")
            for task in range(int(array[1]) + 1 if array else 1):
                run("sh", "-ec", script, SLURM_ARRAY_TASK_ID=str(task))
        if examples:
            run(sys.executable, "-c", "\n".join(examples))


@pytest.mark.skipif(TENSORFLOW_PYTHON is None, reason="needs TensorFlow: scripts/test --all")
def test_the_commands_that_need_tensorflow_run(run):
    commands = [block for page in PAGES for block in blocks(page, "sh") if needs_tensorflow(block)]
    assert commands
    run("sh", "-ec", "".join(commands), python=TENSORFLOW_PYTHON)


def test_the_option_reference_is_current():
    assert list_options.PAGE.read_text() == list_options.page(), "run scripts/list_options.py"


def test_the_manual_is_under_13000_words():
    assert sum(len(page.read_text().split()) for page in PAGES) < 13_000


def leads_somewhere(folder, link):
    name, _, anchor = link.partition("#")
    if not (anchor and (folder / name).is_file()):
        return (folder / name).exists()
    headings = re.findall(r"(?m)^#+ (.*)", (folder / name).read_text())
    return anchor in (re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings)


def test_links_lead_somewhere_and_reach_every_page_and_picture():
    links = [
        (page.parent, page.name + link if link.startswith("#") else link)
        for page in PAGES
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())
    ]
    assert [link for folder, link in links if not leads_somewhere(folder, link)] == []
    reached = {folder / link.partition("#")[0] for folder, link in links}
    assert {*PAGES[1:], *ROOT.glob("docs/pictures/*")} - reached == set()


def test_pages_that_the_code_names_and_sources_that_the_pages_name_exist():
    sources = [
        path
        for folder in ("apps", "include", "kernels", "scripts", "src", "tests")
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and path.suffix != ".pyc"
    ]
    named = {
        link.decode()
        for path in sources
        for link in re.findall(rb"docs/[\w-]+\.md(?:#[\w-]+)?", path.read_bytes())
    }
    for page in PAGES:
        named.update(
            re.findall(r"`((?:apps|include|kernels|scripts|src|tests)/[\w./-]+)", page.read_text())
        )
    assert len(named) > 20
    assert [link for link in named if not leads_somewhere(ROOT, link)] == []
