"""The command lines that start the sandbox's processes, and what the confined ones may read."""

import json
import os
import site
import sys
from collections.abc import Iterable

from reyn import limits

# The guest is imported as a package by itself, so that none of Reyn's dependencies load with it.
_BOOT = (
    "import sys,json;sys.path.append(sys.argv[1]);from guest.{} import main;sys.path.pop();"
    "options=json.loads(sys.argv[2]);del sys.argv[1:];main(**options)"
)

_LIBRARIES = ["/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache"]
_TIME_ZONES = ["/usr/share/zoneinfo", "/usr/share/lib/zoneinfo", "/etc/zoneinfo", "/etc/localtime"]


def python(entry: str, *flags: str, **options: object) -> list[str]:
    """Runs `main(**options)` of the guest's module `entry`."""
    options["host"] = os.getpid()
    options["limits"] = [limits.PYTHON_MEMORY_BYTES, limits.VALUE_BYTES, limits.JSON_DEPTH]
    boot = ["-c", _BOOT.format(entry), os.path.dirname(os.path.abspath(__file__)), json.dumps(options)]
    return [sys.executable, "-I", "-u", "-X", "utf8", *flags, *boot]


def package_folders(allowed_modules: Iterable[str]) -> list[str]:
    """Where packages are installed, if any is wanted.

    A module's name is never looked up, so it cannot lead to a project's folder, as sys.path or an
    editable install would.
    """
    if all(name.partition(".")[0] in sys.stdlib_module_names for name in allowed_modules):
        return []
    installed = {*site.getsitepackages(), site.getusersitepackages()}
    return _public(folder for folder in sys.path if folder in installed)


def readable(packages: list[str]) -> list[str]:
    own = [
        os.path.dirname(os.__file__),
        os.path.join(sys.base_exec_prefix, sys.platlibdir),
        os.path.join(sys.base_prefix, "share", "zoneinfo"),
    ]
    return _public([*own, *_LIBRARIES, *_TIME_ZONES]) + packages


def _public(paths: Iterable[str]) -> list[str]:
    """Those that exist, and hold neither the home folder nor the current one."""
    private = [os.path.join(os.path.realpath(folder), "") for folder in (os.path.expanduser("~"), ".")]
    real = dict.fromkeys(os.path.realpath(path) for path in paths if os.path.exists(path))
    return [path for path in real if not any(each.startswith(os.path.join(path, "")) for each in private)]


def seatbelt(paths: list[str]) -> list[str]:
    """Arguments for macOS's sandbox-exec. Paths travel as parameters, so none is read as profile text."""
    programs = [os.path.realpath(sys.executable), os.path.realpath(sys.base_prefix) + "/Resources"]
    venv = os.path.realpath(os.path.join(sys.prefix, "pyvenv.cfg"))
    guest = os.path.dirname(os.path.realpath(__file__))
    framework = os.path.realpath(os.path.join(sys.base_prefix, "Python"))
    paths = [*programs, venv, guest, framework, *paths]
    names = [f'(subpath (param "P{index}"))' for index in range(len(paths))]
    profile = f"""(version 1)
(deny default)
(allow process-fork sysctl-read file-read-metadata)
(allow signal (target same-sandbox))
(allow process-exec {" ".join(names[: len(programs)])})
(allow file-read* file-map-executable {" ".join(names)}
  (literal "/") (literal "/dev/urandom") (subpath "/System/Library") (subpath "/private/var/db/timezone")
  (subpath "/System/Volumes/Preboot/Cryptexes/OS") (subpath "/private/var/db/dyld"))
(allow file-read* file-write-data (literal "/dev/null"))"""
    return ["-p", profile, *(word for index, path in enumerate(paths) for word in ("-D", f"P{index}={path}"))]
