"""Runs a preprocessor or a postprocessor: steps in order, then one check of all that they wrote."""

from __future__ import annotations

from functools import lru_cache, reduce

from msgspec import Struct

from reyn import jsonio
from reyn.errors import WorkflowAbortedError
from reyn.jsonio import Json, JsonObject
from reyn.kernel.seam import Site
from reyn.kernel.steps import NOTHING, evaluate
from reyn.skill import formats, paths, shapes, yields
from reyn.skill.document import Path
from reyn.skill.model import Phase, Step
from reyn.skill.schema import Finding, Schema, prefixes, summary

_ANYTHING = Schema(True)


async def preprocess(site: Site, phase: Phase, artifact: JsonObject, lenient: bool) -> JsonObject:
    chain = _Chain(site.at("pre"), artifact, phase.inputs[artifact["type"]], enriches=True)
    await chain.run(phase.preprocessor)
    chain.check(f"phase `{phase.name}`: after its preprocessor, the input", lenient)
    return chain.artifact


async def postprocess(site: Site, artifact: JsonObject) -> JsonObject:
    if not (post := site.skill.postprocessor):
        return artifact
    site.note("postprocessor_started", output_name=post.name)
    chain = _Chain(site, artifact, post.schema, enriches=False)
    await chain.run(post.steps)
    chain.check("the postprocessor's result", lenient=False)
    site.note("postprocessor_completed", output_name=post.name)
    return {"type": site.skill.output_type, "data": chain.data}


class _Write(Struct, eq=False):
    """What one step wrote. A policy changes it, and the data is then built again from all the writes."""

    site: Site
    step: Step
    values: dict[Path, Json]
    is_settled: bool = False  # its policy has been applied
    is_trimmed: bool = False  # its policy has been applied to single items

    def onto(self, data: Json) -> Json:
        if self.step.into is None and isinstance(data, dict):
            return data | {path[0]: value for path, value in self.values.items()}
        for path, value in self.values.items():
            data = paths.written(data, path, value)
        return data


class _Chain:
    def __init__(self, site: Site, artifact: JsonObject, schema: Schema, enriches: bool) -> None:
        self.site, self.type, self.data = site, artifact["type"], artifact["data"]
        self.arrived, self.schema, self.enriches = self.data, schema, enriches
        self.writes: list[_Write] = []

    @property
    def artifact(self) -> JsonObject:
        return {"type": self.type, "data": self.data}

    async def run(self, steps: tuple[Step, ...]) -> None:
        for index, step in enumerate(steps):
            site = self.site.at(index)
            site.note("step_started", step=step.label)
            try:
                value = await evaluate(site, step, {"artifact": self.artifact})
                self.write(_Write(site, step, self.landing(step, value)))
                site.note("step_completed", step=step.label)
            except WorkflowAbortedError as error:
                self.recover(site, step, str(error))

    def recover(self, site: Site, step: Step, error: str) -> None:
        site.note("step_failed", step=step.label, error=error, on_error=step.spec.on_error)
        try:
            if step.spec.on_error != "fail":
                return self.write(_Write(site, step, self.fallback(step), is_settled=True))
        except WorkflowAbortedError as second:
            error = str(second)
        raise WorkflowAbortedError(f"{step.node.file}:{step.node.line}: the step `{step.label}` failed: {error}")

    def fallback(self, step: Step) -> dict[Path, Json]:
        """What `skip` or `empty` writes."""
        if step.spec.on_error == "skip" or step.into is None:
            return {}
        return {step.into: yields.empty_value(self.site.skill, step, self.schema.raw)}

    def landing(self, step: Step, value: Json) -> dict[Path, Json]:
        if value is NOTHING:
            return {}
        if step.into is not None:
            wrapped = step.into and isinstance(value, dict) and step.into[-1] in value
            unwraps = wrapped and (step.schema or len(value) == 1) and yields.unwraps(step, self.schema.raw)
            return {step.into: value[step.into[-1]] if unwraps else value}
        if not isinstance(step.spec, formats.PythonStep) or value is None:
            return {}
        if not isinstance(value, dict):
            raise WorkflowAbortedError(f"it returned {jsonio.brief(value)}, which needs an `into` to land at")
        return {(key,): held for key, held in value.items()}

    def write(self, write: _Write) -> None:
        if not write.values:
            return
        try:
            jsonio.check_limits(data := write.onto(self.data))
        except ValueError as error:
            raise WorkflowAbortedError(f"its result cannot be stored: {error}") from None
        self.data = data
        self.writes.append(write)
        if write.step.into == () and self.enriches:
            own = write.step.schema if isinstance(write.step.spec, formats.PythonStep) else None
            self.schema = own if own and not write.is_settled else _ANYTHING

    def check(self, subject: str, lenient: bool) -> None:
        while True:
            written = tuple(path for write in self.writes for path in write.values)
            schema = _enriched(self.schema, written) if self.enriches else self.schema
            if not (findings := schema.check(self.data, lenient, in_full=written)):
                return
            if not self.apply_policy(findings):
                against = f"`{self.schema.name}`" if self.schema.name else "its schema"
                raise WorkflowAbortedError(
                    f"{self.site.skill.name}, {subject} does not fit {against}: {summary(findings)}"
                )

    def apply_policy(self, findings: list[Finding]) -> bool:
        """Applies the policy of the latest step at fault that has one left. False where none has."""
        blamed = self.blame(findings)
        lenient = (each for each in reversed(self.writes) if each.step.spec.on_error != "fail" and not each.is_settled)
        if not (write := next((each for each in lenient if each in blamed), None)):
            return False
        step = write.step
        write.site.note("step_failed", step=step.label, error=summary(blamed[write]), on_error=step.spec.on_error)
        if not _drop_items(write, blamed[write]):
            write.values, write.is_settled = self.fallback(step), True
        try:
            self.data = reduce(lambda data, each: each.onto(data), self.writes, self.arrived)
        except paths.PathError:  # a later step wrote inside what is now gone
            return False
        return True

    def blame(self, findings: list[Finding]) -> dict[_Write, list[Finding]]:
        """Each finding goes to the last step that wrote at its place, or made that place as a missing parent."""
        writers: dict[Path, int] = {}
        made: dict[Path, int] = {}
        for index, write in enumerate(self.writes):
            for path in write.values:
                writers[path] = index
                made |= {parent: index for parent in prefixes(path) if _value_at(self.arrived, parent) is NOTHING}
        blamed: dict[_Write, list[Finding]] = {}
        for finding in findings:
            for place in [(*finding.path, key) for key in finding.unexpected] or [finding.path]:
                above = prefixes(place)
                index = max((writers[each] for each in above if each in writers), default=made.get(above[-1], -1))
                if index >= 0:
                    blamed.setdefault(self.writes[index], []).append(finding)
        return blamed


def _drop_items(write: _Write, findings: list[Finding]) -> bool:
    """An `iterate` applies its policy to the items at fault, where only items are."""
    into = write.step.into or ()
    if not write.step.apply or write.is_trimmed or any(len(each.path) <= len(into) for each in findings):
        return False
    bad, skips = {finding.path[len(into)] for finding in findings}, write.step.spec.on_error == "skip"
    items = enumerate(write.values[into])
    write.values = {into: [None if index in bad else item for index, item in items if not (skips and index in bad)]}
    write.is_trimmed = True
    return True


def _value_at(data: Json, path: Path) -> Json:
    for key in path:
        data = shapes.member(data, str(key), NOTHING)
    return data


@lru_cache(maxsize=256)
def _enriched(schema: Schema, written: tuple[Path, ...]) -> Schema:
    raw = shapes.admitting(schema.raw, *written)
    return schema if raw == schema.raw else Schema(raw, schema.name)
