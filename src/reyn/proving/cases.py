"""Test files: where they are, reading them and writing them."""

from __future__ import annotations

import io
import os
import re
from typing import Any

from reyn import limits
from reyn.errors import Problem, SkillError
from reyn.jsonio import Json, JsonObject
from reyn.proving.formats import TEST_VERSION, SkillTest
from reyn.skill.document import parse_yaml
from reyn.skill.files import STDLIB, is_within, on_disk, read_text
from reyn.skill.reader import read

_PLAIN = re.compile(r"(?!(true|false|null)$)[a-z_](?:[\w.,'()/ -]*[\w.)])?", re.IGNORECASE | re.ASCII)


def home_of_tests(folder: str) -> str:
    """A bundled skill's folder belongs to the installation, so its new tests go in the project."""
    return f"reyn/tests/{os.path.basename(folder)}" if is_within(folder, STDLIB) else f"{folder}/tests"


def test_files(root: str, folder: str) -> list[str]:
    homes = dict.fromkeys((f"{folder}/tests", home_of_tests(folder)))
    listed = ((home, os.listdir(place)) for home in homes if os.path.isdir(place := on_disk(root, home)))
    return [
        f"{home}/{name}" for home, names in listed for name in sorted(names) if re.fullmatch(r"[^.].*\.ya?ml", name)
    ]


def read_test(root: str, path: str) -> SkillTest:
    problems: list[Problem] = []
    node = parse_yaml(read_text(on_disk(root, path), path, limits.VALUE_BYTES) or "", path, problems)
    if isinstance((version := node.at("version")).value, int) and version.value > TEST_VERSION:
        raise SkillError([version.problem(f"this test has format {version.value}, from a newer Reyn", "upgrade Reyn")])
    test = read(node, SkillTest, problems)
    if not problems and all(each is None for each in (test.expected, test.route, test.output, test.error)):
        problems.append(node.problem("the test expects nothing", "add `expected`, `route`, `output` or `error`"))
    if problems:
        raise SkillError(problems)
    return test


def as_yaml(test: JsonObject) -> str:
    from ruamel.yaml import YAML
    from ruamel.yaml.representer import SafeRepresenter

    class Readable(SafeRepresenter):
        def ignore_aliases(self, data: Any) -> bool:
            return True

    def text(representer: Any, value: str) -> Any:
        lines = value.split("\n")
        is_block = (
            len(lines) > 1 and value[0] not in " \n" and all(map(str.isprintable, lines)) and value[-2:] != "\n\n"
        )
        style = "|" if is_block else None if _PLAIN.fullmatch(value) else '"'
        return representer.represent_scalar("tag:yaml.org,2002:str", value, style=style)

    def collection(representer: Any, value: Json) -> Any:
        members = list(value.values() if isinstance(value, dict) else value)
        is_short = len(str(value)) < 70 and not any(
            isinstance(each, dict | list) or "\n" in str(each) for each in members
        )
        if isinstance(value, dict):
            return representer.represent_mapping("tag:yaml.org,2002:map", value, flow_style=is_short)
        return representer.represent_sequence("tag:yaml.org,2002:seq", value, flow_style=is_short)

    for kind, how in ((str, text), (dict, collection), (list, collection)):
        Readable.add_representer(kind, how)
    yaml, stream = YAML(typ="safe", pure=True), io.StringIO()
    yaml.Representer, yaml.width, yaml.allow_unicode = Readable, 1 << 30, True
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(test, stream)
    return stream.getvalue()
