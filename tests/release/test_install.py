"""Installs as users make them, outside the checkout. Each then does the whole jobs in `journey.py`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.install, pytest.mark.timeout(1500)]
ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]
NEWEST = "3.15"
# The tests that depend most on the versions of Python and pydantic: annotations, schemas and stored formats.
SENSITIVE = [
    "tests/declare/test_declaring.py",
    "tests/declare/test_nothing_dropped.py",
    "tests/formats/test_files.py",
    "tests/tools/test_tools.py",
    "tests/output",
    "tests/middleware/test_cache.py",
    "tests/batch/test_checkpoint.py",
    "tests/stores/test_stores.py",
]
EXTRAS = "pdf,ocr,docx,xlsx,pptx,learn,postgres,mcp,serve,live,otel"


def sh(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def newest_python():
    if found := shutil.which(f"python{NEWEST}"):
        return found
    if not shutil.which("micromamba"):
        pytest.skip(f"needs python{NEWEST}, or micromamba to install it")
    prefix = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "axar-ci" / f"python{NEWEST}"
    if not (prefix / "bin" / "python").exists():
        sh("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"python={NEWEST}", cwd=ROOT)
    return prefix / "bin" / "python"


def install(tmp_path, python, *arguments):
    sh(*UV, "venv", "--python", python, "env", cwd=tmp_path)
    sh(*UV, "pip", "install", "--compile-bytecode", "--python", "env/bin/python", *arguments, cwd=tmp_path)
    shutil.copy(Path(__file__).with_name("journey.py"), tmp_path)
    shutil.copy(ROOT / "tests" / "support" / "server.py", tmp_path)
    assert sh(tmp_path / "env/bin/python", "journey.py", cwd=tmp_path).endswith("All jobs done.\n")

    tools = ["pytest", "pytest-asyncio", "pytest-timeout", "hypothesis", "cloudpickle"]
    sh(*UV, "pip", "install", "--python", "env/bin/python", *tools, cwd=tmp_path)
    shutil.copytree(ROOT / "tests", tmp_path / "tests")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    sh(tmp_path / "env/bin/python", "-m", "pytest", "-q", *SENSITIVE, cwd=tmp_path)


def test_a_wheel_with_the_lowest_dependencies(tmp_path):
    sh(*UV, "build", "--out-dir", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    # Only what is asked for by name is held to its lowest version, so the project's own lists are passed too.
    extras = [f"--extra={name}" for name in EXTRAS.split(",")]
    install(tmp_path, sys.executable, "--resolution=lowest-direct", wheel, "-r", ROOT / "pyproject.toml", *extras)


def test_a_git_url_on_the_newest_python_with_the_newest_dependencies_and_no_extras(tmp_path):
    install(tmp_path, newest_python(), f"axar @ git+{ROOT.as_uri()}")
