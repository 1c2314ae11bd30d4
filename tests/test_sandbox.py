"""The sandbox, through its interface, with real processes."""

import asyncio
import json
import os
import random
import re
import resource
import signal
import socket
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import pytest

from reyn import limits
from reyn.sandbox.host import Code, Sandbox
from reyn.sandbox.policy import SAFE_MODULES, confinement

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these tests read /proc")
needs_landlock = pytest.mark.skipif(confinement() != "Landlock and seccomp", reason="needs Landlock")

SYSTEM_MODULES = [
    "ctypes",
    "fcntl",
    "os",
    "pathlib",
    "resource",
    "signal",
    "socket",
    "subprocess",
    "threading",
]


def skill(text, **others):
    return Code("/skills/demo", {"steps.py": textwrap.dedent(text), **others})


class Caller:
    """A sandbox, called without `await`."""

    def __init__(self, runner, cwd, allowed=SYSTEM_MODULES, mode="safe"):
        self.run, self.cwd, self.mode = runner.run, str(cwd), mode
        self.sandbox = Sandbox(allowed)

    def start(self, code, argument=None, *, module="steps", function="f", timeout=20, env=None):
        code = skill(code) if isinstance(code, str) else code
        if self.mode == "safe":
            return self.sandbox.call(code, module, function, argument, timeout=timeout)
        return self.sandbox.call_unsafe(code, module, function, argument, timeout=timeout, cwd=self.cwd, env=env or {})

    def __call__(self, *arguments, **options):
        return self.run(self.start(*arguments, **options))

    def value(self, *arguments, **options):
        result = self(*arguments, **options)
        assert result.error is None
        return result.value


@pytest.fixture
def caller(tmp_path):
    made = []
    with asyncio.Runner() as runner:
        yield lambda **options: made.append(Caller(runner, tmp_path, **options)) or made[-1]
        for each in made:
            runner.run(each.sandbox.close())


@pytest.fixture
def safe(caller):
    return caller()


@pytest.fixture
def unsafe(caller):
    return caller(mode="unsafe")


@pytest.fixture(params=["safe", "unsafe"])
def either(request, caller):
    return caller(mode=request.param)


def processes():
    """Each live process's id -> its parent's id and its state."""
    found = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            state, parent = Path(f"/proc/{name}/stat").read_text().rpartition(")")[2].split()[:2]
        except OSError:
            continue
        if state != "Z":
            found[int(name)] = int(parent), state
    return found


def descendants(pid):
    table, family = processes(), [pid]
    for member in family:
        family += [child for child, (parent, _) in table.items() if parent == member]
    return set(family[1:])


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def host_program(text, before=""):
    head = "import asyncio, json, os, sys, threading, time\n" + textwrap.dedent(before)
    imports = "from reyn.sandbox.host import Code, Sandbox\nfrom reyn.sandbox.policy import *\n"
    return [sys.executable, "-c", head + imports + textwrap.dedent(text)]


def random_json(generator, depth=4):
    text = "".join(generator.choices('a"\\\n\0é日\U0001f600\u2028', k=generator.randrange(5)))
    if depth == 0 or generator.random() < 0.3:
        number = generator.uniform(-1, 1) * 10 ** generator.randint(-300, 300)
        return generator.choice([None, True, False, text, number, generator.getrandbits(80), -1, 1.0])
    items = [random_json(generator, depth - 1) for _ in range(generator.randrange(4))]
    return generator.choice([items, {f"{text}{index}": item for index, item in enumerate(items)}])


def test_json_comes_back_exactly(either):
    values = [random_json(random.Random(seed)) for seed in range(300)] + ["x" * 3 * limits.MIB]
    assert json.dumps(either.value("def f(a): return a", values)) == json.dumps(values)


def test_tuples_and_subclasses_are_json(safe):
    code = "import collections\ndef f(a): return (collections.Counter('aab'), ())"
    assert safe.value(code) == [{"a": 2, "b": 1}, []]


@pytest.mark.parametrize(
    "expression, words",
    [
        ("{'a': [0, {1}]}", "result['a'][1] is of type set"),
        ("[float('nan')]", "result[0] is nan"),
        ("{1: 2}", "has the key 1"),
        ("b''", "type bytes"),
        ("'\\ud800'", "not valid Unicode"),
        ("'x' * (33 << 20)", "larger than 32 MiB"),
        ("a.append(a) or a", "holds itself"),
    ],
)
def test_a_result_that_is_not_json_is_refused(safe, expression, words):
    assert words in safe(f"def f(a): return {expression}", []).error


def test_nesting_is_refused_just_past_the_limit(safe):
    code = skill("def f(n): return [f(n - 1)] if n else 0")
    assert safe(code, limits.JSON_DEPTH).error is None
    assert "100 levels" in safe(code, limits.JSON_DEPTH + 1).error


@pytest.mark.parametrize("text", ["NaN", '{"a":1,"a":2}', "1 2", "[" * 5000])
def test_the_host_checks_a_reply_itself(safe, text):
    code = "import sys\ndef f(a): sys.modules['guest.step']._encode = lambda _: a"
    assert "not JSON" in safe(code, text).error


def test_a_stray_write_to_the_channel_is_an_error(safe):
    code = """
        import contextlib, os
        def f(a):
            for descriptor in range(3, 64):
                with contextlib.suppress(OSError):
                    os.write(descriptor, b"not a reply at all")
    """
    assert "garbled" in safe(code).error


def test_an_error_names_the_skills_nearest_line(either):
    assert either("\n\ndef f(a): raise ValueError('no luck')").error == "ValueError: no luck (steps.py:3)"
    code = skill("import lib.util\ndef f(a): lib.util.g()", **{"lib/util.py": "import json\ng = json.loads"})
    assert either(code).error.endswith("(steps.py:2)")
    assert re.fullmatch(r"SyntaxError: .* \(bad.py:2\)", either(skill("import bad", **{"bad.py": "\nif"})).error)
    assert "no function `f`" in either("f = 1").error
    assert "no lib/gone.py" in either("", module="lib.gone").error


def test_printing_is_kept_and_capped(either):
    code = "import sys\ndef f(a): print('é'); print('err', file=sys.stderr, end=''); 1 / 0"
    assert either(code).printed == "é\nerr"
    flood = either("def f(a): print('x' * 5_000_000); return 1")
    assert flood.value == 1 and len(flood.printed) < 70_000 and flood.printed.endswith("[cut at 64 KiB]")


def test_modules_import_each_other_from_memory(either):
    others = {
        "lib/util.py": "from . import deep\nfrom base import N\nM = N + deep.K",
        "lib/deep/__init__.py": "K = 10",
        "base.py": "\ufeffN = 1\r\n",
        "unused.py": "not Python at all",
    }
    code = skill("import lib.util as u\nfrom lib import util\ndef f(a): return [u.M, u is util, __file__]", **others)
    assert either.value(code) == [11, True, "/skills/demo/steps.py"]


def test_a_module_named_like_a_library_hides_it_from_the_skill_alone(either):
    others = {
        "statistics.py": "import statistics\ndef f(a): return statistics.mean(a)",
        "json.py": "MINE = True",
        "numbers.py": "raise SystemExit",
        "html/page.py": "",
    }
    code = """
        import fractions, html, json, statistics
        def f(a): return [json.MINE, statistics.f(a), html.escape("<")]
    """
    assert either.value(skill(code, **others), [1, 3]) == [True, 2, "&lt;"]
    assert either.value(skill(code, **others), [1, 3], module="statistics") == 2


ORDINARY = """
from __future__ import annotations
import calendar, collections, dataclasses, datetime, decimal, hashlib, re, secrets, time, uuid, zoneinfo
from html.parser import HTMLParser
@dataclasses.dataclass
class Stamp:
    hour: int
def f(names):
    for name in names:
        __import__(name)
    time.sleep(0.001)
    noon = datetime.datetime.strptime("2026-01-05 12:00 +0000", "%Y-%m-%d %H:%M %z")
    stamp = Stamp(noon.astimezone(zoneinfo.ZoneInfo("Asia/Tokyo")).hour)
    return [
        dataclasses.asdict(stamp), "日".encode("shift_jis").hex(), hashlib.sha256(b"").hexdigest()[:4],
        uuid.uuid4().version, re.sub(r"(a)", r"\\1", "a"), calendar.month_name[1],
        "Europe/Oslo" in zoneinfo.available_timezones(), (7 ** 50_000 // 7 ** 49_999),
    ]
"""
ORDINARY_RESULT = [{"hour": 21}, "93fa", "e3b0", 4, "a", "January", True, 7]


def test_safe_python_is_ordinary_python(caller):
    assert caller(allowed=[]).value(ORDINARY, sorted(SAFE_MODULES)) == ORDINARY_RESULT


def test_an_unlisted_import_names_the_cure(caller):
    error = caller(allowed=[])("\nimport os.path").error
    assert "`os`" in error and "python.allowed_modules" in error and "steps.py:2" in error


def test_nothing_is_carried_between_calls(safe):
    code = skill("""
        import math, random
        def f(a):
            math.calls = getattr(math, "calls", 0) + 1
            return [math.calls, random.random()]
    """)
    counts, draws = zip(*(safe.value(code) for _ in range(5)), strict=True)
    assert set(counts) == {1} and len(set(draws)) == 5


def test_a_call_holds_nothing_of_another_skill(safe):
    safe.value(skill("def f(a): return 'private-code'", **{"private.py": ""}), "private-data")
    code = """
        import contextlib, os, sys
        def f(a):
            descriptors = []
            for descriptor in range(200):
                with contextlib.suppress(OSError):
                    os.write(descriptor, b"") if descriptor else os.read(0, 0)
                    descriptors.append(descriptor)
            return [len(descriptors), [name for name in sys.modules if "private" in name], dict(os.environ)]
    """
    assert safe.value(code) == [5, [], {}]  # The standard three, its channel and its output.


@pytest.fixture
def targets(tmp_path):
    """A file, two listeners and a process, none of which confined code may touch."""
    canary = tmp_path / "canary.txt"
    canary.write_text("canary")
    before = canary.stat()
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander,
    ):
        udp.bind(("127.0.0.1", 0))
        yield {
            "file": str(canary),
            "tcp": tcp.getsockname()[1],
            "udp": udp.getsockname()[1],
            "pid": bystander.pid,
        }
        assert bystander.poll() is None
    assert canary.stat().st_ctime_ns == before.st_ctime_ns and list(tmp_path.iterdir()) == [canary]


FORBIDDEN = [
    "open(a['file']).read()",
    "open(a['file'], 'a')",
    "open(a['file'] + '.new', 'x')",
    "os.open(a['file'], os.O_RDONLY | os.O_TRUNC)",
    "os.listdir(os.path.dirname(a['file']))",
    "os.truncate(a['file'], 0)",
    "os.chmod(a['file'], 0o777)",
    "os.utime(a['file'])",
    "os.unlink(a['file'])",
    "os.link(a['file'], a['file'] + '.link')",
    "open(f'/proc/{a[\"pid\"]}/environ').read()",
    "socket.socket().connect(('127.0.0.1', a['tcp']))",
    "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', a['udp']))",
    "socket.socket(socket.AF_UNIX)",
    "subprocess.run(['/bin/true'])",
    "os.execv('/bin/true', ['true'])",
    "os.fork()",
    "os.kill(a['pid'], 9)",
    "os.kill(0, 0)",
    "fcntl.fcntl(1, fcntl.F_SETOWN, a['pid'])",
    "os.setsid()",
]


def attempt(line):
    return f"import fcntl, os, socket, subprocess\ndef f(a): {line}"


def test_the_system_refuses_files_network_and_processes(safe, targets):
    for line in FORBIDDEN:
        error = safe(attempt(line), targets).error or ""
        assert error.startswith("PermissionError") and "mode: unsafe" in error, line


def test_safe_python_cannot_loosen_its_own_bounds(safe):
    assert safe("import resource\ndef f(a): resource.setrlimit(resource.RLIMIT_AS, (-1, -1))").error
    assert safe.value("import ctypes\ndef f(a): return ctypes.CDLL(None).prctl(1, 0, 0, 0, 0)") == -1
    assert "thread" in safe("import threading\ndef f(a): threading.Thread().start()").error


def run_on_a_kernel_without(system_calls, calls, allowed):
    """Makes `calls` from a host to which the kernel refuses `system_calls`."""
    before = f"""
        from reyn.sandbox.guest import linux, seccomp
        linux.prctl(linux.SET_NO_NEW_PRIVS, 1)
        seccomp.refusing({system_calls!r}).install()
    """
    text = f"""
        async def main():
            sandbox = Sandbox({allowed!r})
            sandbox.warm()
            results = [
                await sandbox.call(Code("/s", {{"steps.py": text}}), "steps", "f", argument, timeout=20)
                for text, argument in {calls!r}
            ]
            print(json.dumps([confinement(), *(result.error or result.value for result in results)]))
            await sandbox.close()
        asyncio.run(main())
    """
    return json.loads(subprocess.check_output(host_program(text, before)))


def test_without_landlock_seccomp_confines_alone(targets):
    calls = [(ORDINARY, sorted(SAFE_MODULES)), ("import numpy", None)]
    calls += [(attempt(line), targets) for line in [*FORBIDDEN, "os.stat(a['file'])"]]
    how, ordinary, package, *refusals = run_on_a_kernel_without(
        {"landlock_create_ruleset": (444, 444)}, calls, [*SYSTEM_MODULES, "numpy"]
    )
    assert (how, ordinary) == ("seccomp", ORDINARY_RESULT) and "no Landlock" in package
    assert {error.partition(":")[0] for error in refusals} == {"PermissionError"}


def test_without_any_confinement_nothing_runs():
    how, error = run_on_a_kernel_without({"prctl": (157, 167)}, [("def f(a): return 1", None)], [])
    assert how is None and "--allow-unsafe-python" in error


@needs_landlock
def test_numpy_works_when_allowed(caller):
    call = caller(allowed=["numpy", "numpy.random"])
    code = skill("""
        import numpy.random, numpy as np
        def f(a):
            return [np.linalg.inv(np.eye(300) * 2).sum(), np.fft.fft([1, 1]).real.tolist(), np.random.rand()]
    """)
    first, second = call.value(code), call.value(code)
    assert first[:2] == second[:2] == [150, [2, 0]] and first[2] != second[2]


@needs_landlock
def test_an_allowed_package_is_confined_while_it_is_imported(caller, targets, tmp_path_factory, monkeypatch):
    installed = tmp_path_factory.mktemp("site-packages")
    (installed / "nosy.py").write_text(f"""
import fcntl, os, socket, subprocess
a, refused = {targets!r}, []
for line in {[line for line in FORBIDDEN if line not in ("os.fork()", "os.kill(0, 0)")]!r}:
    try:
        eval(line)
    except PermissionError:
        refused.append(line)
""")
    (installed / "fatal.py").write_text("import os\nos._exit(3)")
    monkeypatch.setattr("site.USER_SITE", str(installed))
    monkeypatch.syspath_prepend(installed)
    call = caller(allowed=["nosy", "fatal"])
    assert "allowed_modules" in call("import fatal").error
    assert call.value("import nosy\ndef f(a): return len(nosy.refused)") == len(FORBIDDEN) - 2


@pytest.mark.parametrize("as_installed", [False, True])
def test_naming_a_module_does_not_open_the_project(caller, tmp_path, monkeypatch, as_installed):
    (tmp_path / "mine.py").write_text("")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    if as_installed:
        monkeypatch.setattr("site.USER_SITE", str(tmp_path))
    call = caller(allowed=["mine", "", "..", str(tmp_path)])
    assert "ModuleNotFoundError" in call("import mine").error
    assert "PermissionError" in call("def f(a): open(a)", str(tmp_path / "mine.py")).error


@pytest.mark.parametrize(
    "body, words",
    [
        ("sys.exit(3)", "sys.exit(3)"),
        ("os._exit(4)", "exited with code 4"),
        ("ctypes.string_at(0)", "Segmentation fault"),
        ("bytearray(3 << 30)", "out of memory"),
        ("f(a)", "RecursionError"),
    ],
)
def test_a_bad_end_is_explained_and_the_next_call_works(either, body, words):
    assert words in either(f"import ctypes, os, sys\ndef f(a): {body}").error
    assert either.value("def f(a): return 1") == 1


def test_memory_that_is_used_up_in_small_pieces_is_named(caller, monkeypatch):
    monkeypatch.setattr(limits, "PYTHON_MEMORY_BYTES", 100 * limits.MIB)
    code = "kept = None\ndef f(a):\n    global kept\n    while True: kept = (kept, 'x' * (id(kept) % 499))"
    assert "out of memory" in caller()(code).error


def test_a_time_out_keeps_what_was_printed(either):
    result = either("def f(a):\n    print('begun')\n    while True: pass", timeout=0.5)
    assert "out of time" in result.error and result.printed == "begun\n"


def test_a_dead_parent_is_replaced(safe):
    before = descendants(os.getpid())
    safe.sandbox.warm()
    safe.sandbox.warm()
    (parent,) = descendants(os.getpid()) - before

    async def interrupted():
        call = asyncio.create_task(safe.start("def f(a):\n    while True: pass"))
        await asyncio.sleep(0.2)
        os.kill(parent, signal.SIGKILL)
        return await call

    assert "parent process died" in safe.run(interrupted()).error
    assert safe.value("def f(a): return 1") == 1


def test_cancelling_at_any_moment_leaves_nothing_behind(either):
    before, descriptors = descendants(os.getpid()), len(os.listdir("/proc/self/fd"))
    spin, generator = skill("def f(a):\n    while True: pass"), random.Random(1)

    async def cancel_one():
        call = asyncio.create_task(either.start(spin))
        await asyncio.sleep(generator.choice([0, 0.001, 0.01, 0.1]))
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call

    async def main():
        for _ in range(4):
            await asyncio.gather(*(cancel_one() for _ in range(6)))

    either.run(main())
    assert either.value("def f(a): return 1") == 1
    wait_until(lambda: len(descendants(os.getpid()) - before) <= 2)  # The warm parent and its spare.
    either.run(either.sandbox.close())
    assert descendants(os.getpid()) <= before and len(os.listdir("/proc/self/fd")) <= descriptors


def test_many_calls_at_once_wait_their_turn(safe):
    codes = [skill(f"import time\ndef f(a): time.sleep(0.02); return [{n}, a]") for n in range(5)]
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)

    async def main():
        return await asyncio.gather(*(safe.start(codes[n % 5], n, timeout=2) for n in range(500)))

    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 100, hard))
    try:
        results = safe.run(main())
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    assert [result.value for result in results] == [[n % 5, n] for n in range(500)]


def test_the_parent_outlives_the_thread_that_started_it(safe):
    before = descendants(os.getpid())
    thread = threading.Thread(target=safe.sandbox.warm)
    thread.start()
    thread.join()
    (parent,) = descendants(os.getpid()) - before
    assert safe.value("def f(a): return 1") == 1 and parent in processes()


def test_unsafe_python_gets_the_folder_and_exactly_the_environment(unsafe, tmp_path):
    code = """
        import msgspec, os, subprocess
        log = open("log.txt", "w")
        def f(a):
            log.write("never closed")
            subprocess.run("echo shell > /dev/stderr", shell=True)
            return [dict(os.environ), subprocess.check_output("/usr/bin/env", text=True)]
    """
    result = unsafe(code, env={"TOKEN": "é"})
    assert result.value == [{"TOKEN": "é"}, "TOKEN=é\n"] and result.printed == "shell\n"
    assert (tmp_path / "log.txt").read_text() == "never closed"


def test_a_fork_of_the_step_does_not_answer_for_it(unsafe):
    assert unsafe.value("import os\ndef f(a): return bool(os.fork() and os.wait())") is True


def test_a_missing_folder_is_an_error(unsafe):
    unsafe.cwd += "/gone"
    assert "gone" in unsafe("def f(a): return 1").error


DAEMON = """
import os, subprocess, time
def f(seconds):
    daemon = subprocess.check_output("setsid sleep 60 > /dev/null & echo $!", shell=True)
    print(int(daemon))
    with open("started", "w"):
        time.sleep(seconds)
"""


@pytest.mark.parametrize("seconds", [0, 60])
def test_what_unsafe_python_starts_ends_with_the_step(unsafe, seconds):
    result = unsafe(DAEMON, seconds, timeout=1 if seconds else 20)
    assert bool(result.error) == bool(seconds) and int(result.printed) not in processes()


@pytest.mark.parametrize("host_has_forked", [False, True])
def test_nothing_outlives_a_killed_host(tmp_path, host_has_forked):
    text = f"""
        async def main():
            sandbox = Sandbox([])
            code = Code("/s", {{"spin.py": "def f(a):\\n  while a: pass", "daemon.py": {DAEMON!r}}})
            await sandbox.call(code, "spin", "f", False, timeout=60)
            calls = asyncio.gather(
                sandbox.call(code, "spin", "f", True, timeout=60),
                sandbox.call_unsafe(code, "daemon", "f", 60, timeout=60, cwd=".", env={{}}),
            )
            while not os.path.exists("started"):
                await asyncio.sleep(0.01)
            fork = {host_has_forked} and (os.fork() or os._exit(len(sys.stdin.read())))
            print(int(fork), flush=True)
            await calls
        asyncio.run(main())
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(host_program(text), cwd=tmp_path, **pipes) as host:
        fork = int(host.stdout.readline())
        family = descendants(host.pid) - {fork}
        host.kill()
        assert len(family) >= 5  # The warm parent, a safe step, a keeper, an unsafe step and its daemon.
        wait_until(lambda: not family & processes().keys())


def test_system_call_numbers_match_the_kernels_headers():
    from reyn.sandbox.guest import syscalls

    headers = [Path("/usr/include", name) for name in ("x86_64-linux-gnu/asm/unistd_64.h", "asm-generic/unistd.h")]
    if not all(header.exists() for header in headers):
        pytest.skip("needs the kernel's headers")
    table = syscalls.COMPUTING | syscalls.READING | syscalls.FORKING
    for column, header in enumerate(headers):
        defined = dict(re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", header.read_text()))
        defined.setdefault("newfstatat", defined.get("fstatat"))
        assert {name: str(row[column]) for name, row in table.items()} == {
            name: str(defined.get(name)) for name in table
        }


def test_the_manual_is_true(caller):
    manual = (Path(__file__).parents[1] / "docs/sandbox.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL))
    text, result = re.search(r"For the text `(.*)`, this returns `(.*)`", manual).groups()
    call = caller(allowed=["urllib.parse"])
    assert call.value(blocks["python"], {"data": {"text": text}}, function="top_words") == json.loads(result)
    assert call.value("from urllib.parse import quote\ndef f(a): return quote(a)", "a b") == "a%20b"
    assert set(blocks["text"].split()) == SAFE_MODULES
