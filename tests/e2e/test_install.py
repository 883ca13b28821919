"""gputap outside its checkout, and the pages that are installed with it."""

import os
import re
import shutil
import subprocess

import pytest
from support import analyzer, host, truth

pytestmark = pytest.mark.once

MAN = host.ROOT / "docs/man"


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr[-4000:]
    return done.stdout


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def check_profiles(build, gputap, prefix, tmp_path):
    """The engine must get the shim under `prefix`, and no other."""
    env = host.simulated(build, **truth.UNMOVED_WEIGHTS)
    script = 'grep -o "/.*libgputap.so" /proc/self/maps; exec "$0" --layers 2 --generate 9'
    engine = ["sh", "-c", script, build / "tests/engine/engine-cuda"]
    argv = list(map(str, [gputap, "run", "-o", tmp_path / "logs", "--", *engine]))
    done = subprocess.run(argv, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(f"{prefix}/")
    assert "Verdict (simulated): decode at" in done.stderr
    assert analyzer.values(build, tmp_path / "logs")["decode.tokens"] == 8


def test_meson_install(build, tmp_path):
    run("meson", "install", "-C", build, "--no-rebuild", "--destdir", tmp_path / "root")
    (gputap,) = (tmp_path / "root").rglob("bin/gputap")
    check_profiles(build, gputap, tmp_path / "root", tmp_path)
    assert (gputap.parents[1] / "share/doc/gputap/docs/usage.md").exists()


def test_the_debian_package(build, tmp_path):
    need("dpkg-shlibdeps", "scdoc")
    package = run(host.ROOT / "tools/package", "deb", tmp_path).strip()
    assert "libglib2.0-0" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    check_profiles(build, tmp_path / "root/usr/bin/gputap", tmp_path / "root/usr", tmp_path)
    assert (tmp_path / "root/usr/share/man/man1/gputap-run.1.gz").exists()


def test_the_bundle_runs_wherever_it_is_unpacked(build, tmp_path):
    need("patchelf")
    package = run(host.ROOT / "tools/package", "tar", tmp_path).strip()
    place = tmp_path / "a folder with spaces"
    place.mkdir()
    run("tar", "-C", place, "--strip-components", 1, "-xf", package)
    assert f"libglib-2.0.so.0 => {place}/" in run("ldd", place / "bin/gputap")
    (tmp_path / "link").symlink_to(place / "bin/gputap")
    check_profiles(build, tmp_path / "link", place, tmp_path)


@pytest.mark.long
def test_a_fresh_clone_without_scdoc(build, tmp_path):
    need("git")
    if not (host.ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    clone, prefix, tools = tmp_path / "clone", tmp_path / "prefix", tmp_path / "tools"
    tools.mkdir()
    for folder in filter(os.path.isdir, os.get_exec_path()):
        for name in set(os.listdir(folder)) - set(os.listdir(tools)) - {"scdoc"}:
            (tools / name).symlink_to(os.path.join(folder, name))
    options = {"cwd": clone, "env": os.environ | {"PATH": str(tools)}}
    run("git", "clone", "-q", host.ROOT, clone)
    run("meson", "setup", "build", "--prefix", prefix, "-Dtests=false", **options)
    run("meson", "install", "-C", "build", **options)
    shutil.rmtree(clone)
    assert not (prefix / "share/man").exists()
    check_profiles(build, prefix / "bin/gputap", prefix, tmp_path)


def verbs(build):
    return re.findall(r"^  gputap (\w+) ", analyzer.gputap(build, "--help").stdout, re.M)


def options_of_page(name):
    """Those that open a line, and those in the sentence that refers to another page."""
    text = (MAN / f"{name}.1.scd").read_text()
    own = re.findall(r"^(?:\*(-\w)\*, )?\*(--[\w-]+)\*(?: [_[].*)?$", text, re.M)
    shared = re.findall(r"^Also (.*?), as in \*([\w-]+)\*\(1\)\.$", text, re.M | re.S)
    options = {long: short for short, long in own}
    for names, page in shared:
        options |= {o: options_of_page(page)[o] for o in re.findall(r"--[\w-]+", names)}
    return options


def test_each_verb_has_a_man_page_with_its_options(build):
    names = {f"gputap-{verb}" for verb in verbs(build)}
    assert {path.name.removesuffix(".1.scd") for path in MAN.glob("*.scd")} == names | {"gputap"}
    for verb in verbs(build):
        shown = analyzer.gputap(build, verb, "--help").stdout
        options = {o: short for short, o in re.findall(r"^  (?:(-\w), )?(--[\w-]+)", shown, re.M)}
        del options["--help"]
        assert options_of_page(f"gputap-{verb}") == options, verb
        assert f"*gputap-{verb}*(1)" in (MAN / "gputap.1.scd").read_text()


def test_the_workflow_passes_actionlint():
    actionlint = host.CACHE / "actionlint/bin/actionlint"
    if not actionlint.exists():
        pytest.skip("actionlint is not installed: run tools/prepare test")
    run(actionlint, host.ROOT / "docs/gputap-diff.yml")
