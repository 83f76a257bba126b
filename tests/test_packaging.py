"""What users install is built from the files that git tracks, so these tests build from those too."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = {"streamstyle": "streamstyle", "services": "streamstyle/services"}


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=550, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def pip(*arguments):
    """Offline: the dependencies and the build tools are this environment's."""
    run(sys.executable, "-m", "pip", *arguments, "--no-deps", "--no-build-isolation", "--no-index")


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """The working tree, committed in a repository of its own."""
    if not shutil.which("git") or not (ROOT / ".git").exists():
        pytest.skip("needs git and a checkout")
    copy = tmp_path_factory.mktemp("checkout")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split(
        "\0"
    ):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false")
    run("git", *identity, "commit", "-m", "Snapshot", cwd=copy)
    return copy


def test_the_wheel_holds_every_subpackage_page_and_model(checkout, tmp_path):
    expected = {
        f"{installed}/{file.relative_to(checkout / folder).as_posix()}"
        for folder, installed in PACKAGES.items()
        for file in (checkout / folder).rglob("*")
        if file.is_file()
    }
    pip("wheel", checkout, "--wheel-dir", tmp_path)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
    assert any("/bundled/" in name for name in expected)


def test_the_demo_runs_from_a_git_install_outside_the_checkout(checkout, tmp_path):
    """Pip builds a wheel from the repository and installs it, so this covers both ways."""
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    python = tmp_path / "env" / "bin" / "python"
    site = Path(run(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))").strip())
    pip("install", f"git+{checkout.as_uri()}", "--target", site)
    # A plain path brings our dependencies, but not the hook of our editable install.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    outside = {
        "cwd": tmp_path,
        "env": {name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
    }
    where = run(python, "-c", "import streamstyle.services.cli as cli; print(cli.__file__)", **outside)
    assert Path(where.strip()).is_relative_to(site)
    output = run(python, site / "bin" / "streamstyle", "demo", "--speed", 20, **outside)
    assert output.count("drawn as") == 4 and "no probability" not in output
