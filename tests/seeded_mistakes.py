"""Single mistakes for the example skills, written by a model. Each replaces one text in one file."""

from typing import NamedTuple


class Mistake(NamedTuple):
    what: str
    file: str  # under reyn/project
    old: str
    new: str
    rule: str | None  # the rule that catches it; None for a miss


BLOG, REVIEW, OWNERS, TRIAGE = "blog_writer/", "code_review/", "resolve_owners/", "ticket_triage/"
COUNT_STEP = "    - {type: python, module: rendering, function: count_words, into: word_count}\n"
HOURS_STEP = "    - {type: python, module: rules, function: hours_to_answer, into: answer_within_hours}\n"
READ_STEP = "  - {type: run_op, op: {kind: file, op: read, path: CODEOWNERS}, into: codeowners}\n"
FILES = '"${artifact.affected_files}"'
OWNERS_INPUT = f"      input:\n        type: affected_files_list\n        data: {{files: {FILES}}}\n"
AMOUNTS = "output_schema: {type: array}}\n"


def each(over, apply):
    return f"    - {{type: iterate, over: {over}, apply: {apply}, into: extra}}\n    - type: run_skill"


def saves(path, content):
    return f'{COUNT_STEP}    - {{type: run_op, op: {{kind: file, op: write, path: "{path}", content: "{content}"}}}}\n'


# fmt: off
_ROWS = {
    BLOG + "skill.md": [
        ("a misspelt entry", "entry: draft", "entry: drafts", "load"),
        ("the wrong entry", "entry: draft", "entry: review", "unreachable-phase"),
        ("a misspelt key", "postprocessor:", "post_processor:", "load"),
        ("a loop with no way out", "review: [end]", "review: [draft]", "never-finishes"),
        ("the review is bypassed", "draft: [review]", "draft: [end]", "unreachable-phase"),
        ("the caller's type as final_output", "final_output: post", "final_output: rendered_post", None),
        ("the input's type as final_output", "final_output: post", "final_output: user_message", "missing-output"),
        ("a misspelt into", "into: html_body", "into: html", "missing-output"),
        ("a forgotten into", ", into: word_count", "", "lost-result"),
        ("a deleted step", COUNT_STEP, "", "missing-output"),
        ("a copied step keeps its function", "count_words, into", "to_html, into", "unused-permission"),
        ("a forgotten permission", "    - {module: rendering, function: count_words}\n", "", "load"),
        ("a required result may be skipped", "into: html_body", "into: html_body, on_error: skip", "missing-output"),
        ("a write with no permission", COUNT_STEP, saves("posts/a", "${artifact.html_body}"), "missing-permission"),
        ("a reference to no key", COUNT_STEP, saves("workspace:a.html", "${artifact.html}"), "missing-path"),
        ("Jinja for a reference", COUNT_STEP, saves("workspace:a.html", "{{ data.html_body }}"), "literal-reference"),
        ("a leftover permission", "permissions:\n", "permissions:\n  shell: true\n", "unused-permission"),
    ],
    BLOG + "rendering.py": [
        ("a function renamed on one side", "def to_html", "def render_html", "load"),
        ("a third-party import", "import html", "import html\nimport markdown", "forbidden-import"),
        ("a forgotten import", "import html\n", "", "missing-name"),
        ("the artifact taken for its data", 'len(artifact["data"]["body"]', 'len(artifact["body"]', "missing-path"),
        ("a forgotten return", "    return len(", "    len(", "bad-function"),
        ("the words for their count", 'len(artifact["data"]["body"].split())', 'artifact["data"]["body"].split()',
         "wrong-type"),
        ("characters counted for words", '["body"].split())', '["body"])', None),
        ("a missing colon", "def count_words(artifact):", "def count_words(artifact)", "load"),
    ],
    BLOG + "phases/review.md": [
        ("a misspelt input", "input: post", "input: posts", "load"),
        ("a copied input", "input: post", "input: user_message", None),
        ("a field under another name", "`data.body`", "`data.content`", "missing-field"),
        ("a field of the phase before", "return the whole post", "keep to the topic in `data.text`", "missing-field"),
        ("a field that is made later", "return the whole post", "keep `data.word_count` under 100", "missing-field"),
    ],
    BLOG + "phases/draft.md": [
        ("a template in instructions", "`data.text`", "${artifact.text}", "literal-reference"),
        ("an op with no permission", "allowed_ops: []", "allowed_ops: [web_fetch]", "undeclared-op"),
        ("an op that does not exist", "allowed_ops: []", "allowed_ops: [web_search]", "load"),
        ("op syntax", "give it a title.", 'read {"kind": "file", "op": "read", "path": "STYLE.md"}.', "op-syntax"),
    ],
    BLOG + "artifacts/post.yaml": [
        ("a renamed field", "title, body]\nproperties:\n  title:", "heading, body]\nproperties:\n  heading:",
         "missing-output"),
        ("a Python type's name", "title: {type: string}", "title: {type: str}", "load"),
        ("a misspelt required key", "required: [title, body]", "required: [titel, body]", "misspelt-key"),
    ],
    BLOG + "artifacts/rendered_post.yaml": [
        ("a new key with no step", "word_count]", "word_count, reading_time]", "missing-output"),
        ("a count declared as text", "{type: integer, minimum: 1}", "{type: string}", "wrong-type"),
        ("a closed schema lacks a key", "[title, body, html_body, word_count]\nproperties:\n  title: {type: string}",
         "[body, html_body, word_count]\nadditionalProperties: false\nproperties:", "wrong-type"),
    ],
    REVIEW + "skill.md": [
        ("a misspelt sub-skill", "skill: resolve_owners", "skill: resolve_owner", "load"),
        ("a skill that calls itself", "skill: resolve_owners", "skill: code_review", "sub-skill-cycle"),
        ("a misspelt reference", "artifact.affected_files", "artifact.afected_files", "missing-path"),
        ("a key of the preprocessor, after the model", "artifact.affected_files", "artifact.changed_files",
         "missing-path"),
        ("a reference with no root", "artifact.affected_files", "affected_files", "load"),
        ("a reference with no dollar", FILES, '"{artifact.affected_files}"', "sub-skill-input"),
        ("a list wrapped in a list", FILES, f"[{FILES}]", "sub-skill-input"),
        ("the wrong input key", "data: {files:", "data: {paths:", "sub-skill-input"),
        ("the wrong input type", "type: affected_files_list", "type: file_list", "sub-skill-input"),
        ("a forgotten input", OWNERS_INPUT, "", "sub-skill-input"),
        ("an into one level too deep", "into: tagged_owners", "into: tagged_owners.owners", "wrong-type"),
        ("an iterate over text", "    - type: run_skill", each("summary", "{type: run_skill, skill: summarize}"),
         "not-a-list"),
        ("a key of an item that is text", "    - type: run_skill",
         each("affected_files", '{type: run_op, op: {kind: file, op: read, path: "${item.path}"}}'), "missing-path"),
        ("a wrong indent", "      into: tagged_owners", "    into: tagged_owners", "load"),
    ],
    REVIEW + "diffs.py": [
        ("a process from safe Python", "import re", "import re\nimport subprocess", "forbidden-import"),
        ("a set for a list", "sorted(set(", "(set(", "bad-function"),
        ("a guessed key", '["text"]', '["diff"]', "missing-path"),
        ("a second parameter", "(artifact):", "(artifact, context):", "bad-function"),
        ("a broken regex", "b)/(", "b/(", None),
    ],
    REVIEW + "phases/review.md": [
        ("an into renamed on one side", "into: changed_files", "into: files", "missing-field"),
        ("an into that overwrites the input", "into: changed_files", "into: text", "wrong-type"),
        ("a schema of the wrong type", "{type: array, minItems: 1, items: {type: string}}", "{type: object}",
         "wrong-type"),
        ("step mechanics", "`data.changed_files`.", "`data.changed_files`, which the preprocessor fills.",
         "step-mechanics"),
        ("a misspelt module", "module: diffs", "module: diff", "load"),
    ],
    REVIEW + "artifacts/code_review.yaml": [
        ("objects where the sub-skill takes text", "items: {type: string}", "items: {type: object}", "sub-skill-input"),
    ],
    REVIEW + "artifacts/code_review_enriched.yaml": [
        ("a result taken for its one field", "{$ref: owner_list.yaml}", "{type: array}", "wrong-type"),
        ("a misspelt $ref", "owner_list.yaml", "owners_list.yaml", "load"),
    ],
    OWNERS + "phases/pick.md": [
        ("a read under a dot folder", "path: CODEOWNERS", "path: .github/CODEOWNERS", "missing-permission"),
        ("a file that is not there", "path: CODEOWNERS", "path: CODEOWNER", None),
        ("a deleted read", READ_STEP, "", "missing-path"),
        ("a misspelt op field", "path: CODEOWNERS", "file: CODEOWNERS", "load"),
        ("a field that `into: data` dropped", "`data.matches`", "`data.files`", "missing-field"),
    ],
    OWNERS + "owners.py": [
        ("a guessed key of an op's result", '["content"]', '["text"]', "missing-path"),
        ("a returned key renamed", '{"matches":', '{"results":', "wrong-type"),
        ("a misspelt helper", "owners_of(file)}", "owner_of(file)}", "missing-name"),
    ],
    OWNERS + "artifacts/affected_files_list.yaml": [
        ("a new input that the caller lacks", "required: [files]", "required: [files, repo]", "sub-skill-input"),
    ],
    TRIAGE + "skill.md": [
        ("a forgotten branch", "[billing, technical]", "[billing]", "unreachable-phase"),
        ("a branch that only loops", "billing: [end]", "billing: [billing]", "never-finishes"),
        ("another word for end", "technical: [end]", "technical: [done]", "load"),
        ("a fetch with no permission", HOURS_STEP,
         HOURS_STEP + "    - {type: run_op, op: {kind: web_fetch, url: 'https://example.com/'}, into: page}\n",
         "missing-permission"),
        ("an input's key required of the output", "[team, urgency,", "[problem, team, urgency,", "missing-output"),
    ],
    TRIAGE + "phases/billing.md": [
        ("a gate on a misspelt path", AMOUNTS,
         AMOUNTS + "  - {type: validate, target: amount, schema: {maxItems: 9}}\n", "missing-path"),
        ("an on_error that does not exist", "into: amounts", "into: amounts, on_error: ignore", "load"),
    ],
    TRIAGE + "phases/technical.md": [
        ("a field of the other branch", "its urgency.", "its urgency. Quote `data.amounts`.", "missing-field"),
    ],
    TRIAGE + "rules.py": [
        ("a key of the phase before", '["problem"]', '["text"]', "missing-path"),
        ("an async function", "def hours_to_answer", "async def hours_to_answer", "bad-function"),
        ("a table that lacks a case", '"normal": 24', '"medium": 24', None),
    ],
}
# fmt: on

MISTAKES = [Mistake(what, file, *rest) for file, rows in _ROWS.items() for what, *rest in rows]
