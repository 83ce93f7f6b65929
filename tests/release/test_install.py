"""Installs as users make them, outside the checkout. Each then does the whole jobs in `journey.py`."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.install, pytest.mark.timeout(1500)]
ROOT = Path(__file__).parents[2]
UV = [sys.executable, "-m", "uv", "--quiet"]
NEWEST = "3.15"
GIT_URL = f"git+{ROOT.as_uri()}"
DOCUMENTS = ["receipt.jpg", "invoice.pdf", "mail.eml"]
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
EXTRAS = "documents,pdf,ocr,docx,xlsx,pptx,learn,postgres,mcp,serve,live,otel"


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


def pip_install(tmp_path, *arguments):
    sh(*UV, "pip", "install", "--python", "env/bin/python", *arguments, cwd=tmp_path)


def install(tmp_path, python, *arguments):
    sh(*UV, "venv", "--python", python, "env", cwd=tmp_path)
    pip_install(tmp_path, *arguments)
    shutil.copy(Path(__file__).with_name("journey.py"), tmp_path)
    shutil.copy(ROOT / "tests" / "support" / "server.py", tmp_path)
    shutil.copytree(ROOT / "examples" / "documents", tmp_path / "documents")


def go_on_journey(tmp_path, *documents):
    assert sh(tmp_path / "env/bin/python", "journey.py", *documents, cwd=tmp_path).endswith("All jobs done.\n")


def run_sensitive_tests(tmp_path):
    tools = ["pytest", "pytest-asyncio", "pytest-timeout", "hypothesis", "cloudpickle"]
    pip_install(tmp_path, *tools)
    shutil.copytree(ROOT / "tests", tmp_path / "tests")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    sh(tmp_path / "env/bin/python", "-m", "pytest", "-q", *SENSITIVE, cwd=tmp_path)


def test_a_wheel_with_the_lowest_dependencies(tmp_path):
    sh(*UV, "build", "--out-dir", tmp_path, cwd=ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    # Only what is asked for by name is held to its lowest version, so the project's own lists are passed too.
    extras = [f"--extra={name}" for name in EXTRAS.split(",")]
    lowest = ["--resolution=lowest-direct", "-r", ROOT / "pyproject.toml", *extras]
    install(tmp_path, sys.executable, "--compile-bytecode", wheel, *lowest)
    go_on_journey(tmp_path)
    go_on_journey(tmp_path, *DOCUMENTS)
    run_sensitive_tests(tmp_path)


def test_a_git_url_on_the_newest_python_with_the_newest_dependencies_and_no_extras(tmp_path):
    install(tmp_path, newest_python(), "--compile-bytecode", f"axar @ {GIT_URL}")
    go_on_journey(tmp_path)
    run_sensitive_tests(tmp_path)


# These two are not on the newest Python, for which ONNX Runtime has no wheels.
def test_a_git_url_with_the_extra_for_documents(tmp_path):
    install(tmp_path, sys.executable, f"axar[documents] @ {GIT_URL}")
    go_on_journey(tmp_path, *DOCUMENTS)
    sh(tmp_path / "env/bin/python", "-c", "import docx, openpyxl, pptx", cwd=tmp_path)


def test_the_command_in_the_error_is_all_that_a_scan_or_a_pdf_needs(tmp_path):
    install(tmp_path, sys.executable, f"axar @ {GIT_URL}")
    for name in ("receipt.jpg", "invoice.pdf"):
        load = f"from axar import Document; Document.load('documents/{name}')"
        failed = subprocess.run([tmp_path / "env/bin/python", "-c", load], cwd=tmp_path, capture_output=True, text=True)
        packages = re.search(r"Run: pip install (.*?) \(or, ", failed.stderr.splitlines()[-1])[1]
        pip_install(tmp_path, *shlex.split(packages))
        go_on_journey(tmp_path, name)
