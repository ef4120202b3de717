import re
import shutil


def test_the_examples_of_the_python_page_run(pytestconfig, tmp_path, python):
    root = pytestconfig.rootpath
    shutil.copytree(root / "data", tmp_path, dirs_exist_ok=True)
    examples = re.findall(r"(?s)```python\n(.*?)```", (root / "docs/python.md").read_text())
    assert len(examples) > 3
    child = python("\n".join(examples))
    child.communicate()
    assert child.returncode == 0
