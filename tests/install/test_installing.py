"""The main job, run outside the checkout from an install that sees only declared dependencies."""

import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support import need_program, unavailable

CHECKOUT = Path(__file__).parents[2]
MAIN_JOB = ["fit", "example:wine", "--output", "wine.upstart"]


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def required_by(distribution):
    """Every distribution that installing this one without extras would bring."""
    found, pending = {}, [(distribution, set())]
    while pending:
        wanting, extras = pending.pop()
        for wanted in map(Requirement, wanting.requires or []):
            marker, key = wanted.marker, (wanted.name, *sorted(wanted.extras))
            applies = marker is None or any(marker.evaluate({"extra": e}) for e in {"", *extras})
            if applies and key not in found:
                found[key] = metadata.distribution(wanted.name)
                pending.append((found[key], wanted.extras))
    return found.values()


def install(source, site):
    """Install `source` in `site`, with links to our own copies of its dependencies."""
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, source)
    (installed,) = metadata.distributions(path=[str(site)])
    for dependency in required_by(installed):
        for top in {file.parts[0] for file in dependency.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(dependency.locate_file(top))


def upstartnet(site, *arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if "NUMBA" not in name}
    environment = {**inherited, "PYTHONPATH": str(site), **variables}
    # -S hides this environment's packages, the checkout among them.
    command = sys.executable, "-S", site / "bin" / "upstartnet", *arguments
    return run(*command, cwd=site.parent, env=environment)


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


def test_from_a_git_url_it_compiles_once_and_predicts(site):
    need_program("git")
    if not (CHECKOUT / ".git").exists():
        unavailable("the source is not a git checkout")
    install(f"git+{CHECKOUT.as_uri()}", site)
    assert "compiling" in upstartnet(site, *MAIN_JOB).stderr
    assert "compiling" not in upstartnet(site, *MAIN_JOB).stderr
    header, *labels = upstartnet(site, "predict", "wine.upstart", "example:wine").stdout.split()
    assert (header, len(labels), len(set(labels))) == ("prediction", 178, 3)


def test_from_a_wheel_it_runs_where_nothing_can_be_cached(site, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, CHECKOUT)
    (wheel,) = tmp_path.glob("*.whl")
    install(wheel, site)
    package, home = site / "upstartnet", tmp_path / "home"
    assert (package / "py.typed").exists()
    assert list(site.glob("upstartnet-*.dist-info/licenses/LICENSE"))
    # Permissions do not stop root, but nobody can make a folder where a file stands.
    for blocker in [home, *{module.parent / "__pycache__" for module in package.rglob("*.py")}]:
        blocker.touch()
    before = set(package.rglob("*"))
    done = upstartnet(site, *MAIN_JOB, HOME=str(home), XDG_CACHE_HOME=str(home))
    assert done.stderr.count("compiling") == 1
    assert (tmp_path / "wine.upstart").stat().st_size > 0
    assert set(package.rglob("*")) == before
