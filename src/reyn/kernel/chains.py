"""Runs a preprocessor or a postprocessor: steps in order, then one check of all that they wrote."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

from reyn import jsonio
from reyn.errors import WorkflowAbortedError
from reyn.jsonio import Json, JsonObject
from reyn.kernel.seam import Site
from reyn.kernel.steps import NOTHING, evaluate
from reyn.skill import formats, paths, shapes, yields
from reyn.skill.document import Path
from reyn.skill.model import Phase, Step
from reyn.skill.schema import Finding, Schema, starts_with, summary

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


class _Write(NamedTuple):
    path: Path
    previous: Json
    step: Step
    site: Site


class _Chain:
    def __init__(self, site: Site, artifact: JsonObject, schema: Schema, enriches: bool) -> None:
        self.site, self.type, self.data = site, artifact["type"], artifact["data"]
        self.schema, self.enriches = schema, enriches
        self.writes: list[_Write] = []

    @property
    def artifact(self) -> JsonObject:
        return {"type": self.type, "data": self.data}

    async def run(self, steps: tuple[Step, ...]) -> None:
        for index, step in enumerate(steps):
            site = self.site.at(index)
            site.note("step_started", step=step.label)
            try:
                self.land(site, step, await evaluate(site, step, {"artifact": self.artifact}))
                if step.into == () and self.enriches:
                    self.schema = (isinstance(step.spec, formats.PythonStep) and step.schema) or _ANYTHING
                site.note("step_completed", step=step.label)
            except WorkflowAbortedError as error:
                self.recover(site, step, str(error))

    def recover(self, site: Site, step: Step, error: str) -> None:
        site.note("step_failed", step=step.label, error=error, on_error=step.spec.on_error)
        if step.spec.on_error == "fail":
            place = f"{step.node.file}:{step.node.line}"
            raise WorkflowAbortedError(f"{place}: the step `{step.label}` failed: {error}")
        if step.spec.on_error == "empty" and step.into is not None:
            self.write(site, step, {step.into: yields.empty_value(site.skill, step, self.schema.raw)})

    def land(self, site: Site, step: Step, value: Json) -> None:
        if value is NOTHING:
            return
        if step.into is not None:
            wrapped = step.into and isinstance(value, dict) and step.into[-1] in value
            if wrapped and (step.schema or len(value) == 1) and yields.unwraps(step, self.schema.raw):
                value = value[step.into[-1]]
            self.write(site, step, {step.into: value})
        elif isinstance(step.spec, formats.PythonStep) and value is not None:
            if not isinstance(value, dict):
                raise WorkflowAbortedError(f"it returned {jsonio.brief(value)}, which needs an `into` to land at")
            self.write(site, step, {(key,): held for key, held in value.items()})

    def write(self, site: Site, step: Step, values: dict[Path, Json]) -> None:
        data = self.data
        try:
            if step.into is None and isinstance(data, dict):
                data = data | {path[0]: value for path, value in values.items()}
            else:
                for path, value in values.items():
                    data = paths.written(data, path, value)
            jsonio.check_limits(data)
        except ValueError as error:
            raise WorkflowAbortedError(f"its result cannot be stored: {error}") from None
        self.writes += [_Write(path, _value_at(self.data, path), step, site) for path in values]
        self.data = data

    def check(self, subject: str, lenient: bool) -> None:
        written = tuple(write.path for write in self.writes)
        schema = _enriched(self.schema, written) if self.enriches else self.schema
        trimmed: set[Path] = set()
        while findings := schema.check(self.data, lenient, in_full=written):
            write = self.writer_of(findings[0].path)
            if not write or write.step.spec.on_error == "fail":
                against = f"`{self.schema.name}`" if self.schema.name else "its schema"
                raise WorkflowAbortedError(
                    f"{self.site.skill.name}, {subject} does not fit {against}: {summary(findings)}"
                )
            own = [finding for finding in findings if starts_with(finding.path, write.path)]
            policy = write.step.spec.on_error
            write.site.note("step_failed", step=write.step.label, error=summary(own), on_error=policy)
            if write.path not in trimmed and self.drop_items(write, own):
                trimmed.add(write.path)
            else:
                self.undo(write)

    def writer_of(self, path: Path) -> _Write | None:
        return next((write for write in reversed(self.writes) if starts_with(path, write.path)), None)

    def drop_items(self, write: _Write, findings: list[Finding]) -> bool:
        """An `iterate` applies its policy to the items at fault, where only items are."""
        items, depth = _value_at(self.data, write.path), len(write.path)
        if not write.step.apply or not isinstance(items, list) or any(len(each.path) == depth for each in findings):
            return False
        bad, skips = {finding.path[depth] for finding in findings}, write.step.spec.on_error == "skip"
        kept = [None if index in bad else item for index, item in enumerate(items) if not (skips and index in bad)]
        self.data = paths.written(self.data, write.path, kept)
        return True

    def undo(self, write: _Write) -> None:
        self.writes.remove(write)
        value = write.previous
        if write.step.spec.on_error == "empty" and write.step.into is not None:
            value = yields.empty_value(self.site.skill, write.step, self.schema.raw)
        self.data = (
            paths.without(self.data, write.path) if value is NOTHING else paths.written(self.data, write.path, value)
        )


def _value_at(data: Json, path: Path) -> Json:
    for key in path:
        data = shapes.member(data, str(key), NOTHING)
    return data


@lru_cache(maxsize=256)
def _enriched(schema: Schema, written: tuple[Path, ...]) -> Schema:
    raw = schema.raw
    for path in written:
        raw = shapes.admitting(raw, path)
    return schema if raw == schema.raw else Schema(raw, schema.name)
