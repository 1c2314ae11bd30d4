"""What one step yields. Where that lands is the business of `chains`."""

from __future__ import annotations

import asyncio
from functools import partial

from msgspec.structs import replace

from reyn import jsonio, limits
from reyn.errors import WorkflowAbortedError, WorkflowPausedError
from reyn.jsonio import Json, JsonObject, brief
from reyn.kernel.actions import run_op, run_sub_skill
from reyn.kernel.calls import PythonCall
from reyn.kernel.seam import ItemsJob, Site
from reyn.skill import formats, paths, yields
from reyn.skill.model import Step
from reyn.skill.op_table import entry_for
from reyn.skill.plans import lint_plan
from reyn.skill.schema import summary

DEFAULT_WIDTH = 8

# Yielded by a step that writes nothing.
NOTHING: Json = object()


async def evaluate(site: Site, step: Step, scope: JsonObject) -> Json:
    """`scope` holds the artifact and, inside an `iterate`, the item and its index."""
    try:
        return await _evaluate(site, step, scope)
    except paths.PathError as error:
        raise WorkflowAbortedError(str(error)) from None


async def _evaluate(site: Site, step: Step, scope: JsonObject) -> Json:
    in_iterate = "item" in scope
    find = partial(paths.lookup, scope)
    subject = step.source or (paths.ITEM if in_iterate else paths.DATA)
    match step.spec:
        case formats.PythonStep() as spec:
            return await _python(site, step, spec, scope["item" if in_iterate else "artifact"])
        case formats.RunSkillStep() as spec:
            skill = site.skill.family[step.sub_skill or ""]
            if spec.input is not None:
                input = paths.expand(spec.input, find)
            elif in_iterate:
                input = scope["item"]
            else:  # under a type's name that the sub-skill does not know, the data may still fit
                artifact = scope["artifact"]
                input = artifact if artifact["type"] in skill.entry.inputs else artifact["data"]
            return await run_sub_skill(replace(site, may_ask=False), skill, input)
        case formats.IterateStep():
            if not isinstance(items := find(subject), list):
                raise WorkflowAbortedError(f"`{paths.show(subject)}` is not a list: {brief(items)}")
            if len(items) > limits.ITERATE_ITEMS:
                raise WorkflowAbortedError(f"{len(items):,} items are over the limit of {limits.ITERATE_ITEMS:,}")
            return await site.host.run_child(ItemsJob(site, step, scope["artifact"], items))
        case formats.ValidateStep():
            findings = step.schema.check(find(subject)) if step.schema else []
            if findings and not step.has_place:
                raise WorkflowAbortedError(summary(findings, paths.show(subject)))
            return [{"path": finding.dotted, "message": finding.message} for finding in findings]
        case formats.LintPlanStep():
            return lint_plan(find(subject))
        case formats.RunOpStep() as spec:
            written = {field: value for field, value in spec.op.items() if field not in spec.args_from}
            taken = {field: find(paths.parse(path)) for field, path in spec.args_from.items()}
            return await _op(site, step, paths.expand(written, find) | taken)


async def _python(site: Site, step: Step, spec: formats.PythonStep, argument: Json) -> Json:
    assert step.permission, "the loader refuses a step without one"
    idempotent = spec.idempotent or step.permission.idempotent
    call = PythonCall(step.module, spec.function, argument, step.is_unsafe, idempotent, step.permission.timeout)
    outcome = await site.host.do(site, call)
    if outcome.get("status") == "skipped":
        return NOTHING
    if "error" in outcome:
        raise WorkflowAbortedError(outcome["error"])
    if step.schema and (findings := step.schema.check(outcome["value"])):
        raise WorkflowAbortedError(f"its result does not fit its output_schema: {summary(findings, '')}")
    return outcome["value"]


async def _op(site: Site, step: Step, request: JsonObject) -> JsonObject:
    if findings := entry_for(request).schema.check(request):
        raise WorkflowAbortedError(summary(findings, "op"))
    result = await run_op(replace(site, may_ask=False), request, site.skill.family.get(step.sub_skill or ""))
    # `skipped` is the user's word that the run should go on.
    if result["status"] in ("error", "denied"):
        raise WorkflowAbortedError(f"{result['status']}: {result['error']}")
    return result


def width_of(step: Step) -> int:
    assert isinstance(step.spec, formats.IterateStep)
    inner = step.spec.apply
    while isinstance(inner, formats.IterateStep):
        inner = inner.apply
    is_effect = isinstance(inner, formats.RunOpStep) and entry_for(inner.op).nature in ("file", "effect")
    return step.spec.max_parallel or (1 if is_effect else DEFAULT_WIDTH)


async def run_items(job: ItemsJob) -> list[Json]:
    """The first item, by index, that fails or pauses decides the outcome, whatever the width."""
    results = [NOTHING] * len(job.items)
    stopped: dict[int, WorkflowAbortedError | WorkflowPausedError] = {}
    waiting = iter(enumerate(job.items))
    size = 0

    def keep(offset: int, result: Json) -> None:
        nonlocal size
        if job.step.has_place and result is not NOTHING:
            results[offset] = result
            size += len(jsonio.encode(result))
            try:
                jsonio.check_size(size)  # now, before every item has been paid for
            except jsonio.LimitError as error:
                raise WorkflowAbortedError(f"its result cannot be stored: {error}") from None

    async def worker() -> None:
        # A paused item keeps its worker, so an outage is met by no more calls than there are workers.
        for offset, item in waiting:
            try:
                keep(offset, await _item(job, job.first + offset, item))
            except (WorkflowAbortedError, WorkflowPausedError) as error:
                stopped[offset] = error
                if isinstance(error, WorkflowAbortedError):
                    for _ in waiting:  # no further item starts
                        pass
                return

    workers = [asyncio.ensure_future(worker()) for _ in range(min(width_of(job.step), len(job.items)))]
    try:
        await asyncio.gather(*workers)
    finally:
        for task in workers:
            task.cancel()
        await asyncio.gather(*workers, return_exceptions=True)
    raise_first([stopped[offset] for offset in sorted(stopped)])
    return [result for result in results if result is not NOTHING]


def raise_first(errors: list[WorkflowAbortedError | WorkflowPausedError]) -> None:
    """Raises the first error; if that is a pause, with all that the others wait for."""
    if errors and isinstance(errors[0], WorkflowPausedError):
        raise WorkflowPausedError(*(wait for error in errors for wait in getattr(error, "waits", ())))
    if errors:
        raise errors[0]


async def _item(job: ItemsJob, index: int, item: Json) -> Json:
    site, inner = job.site.at(index), job.step.apply
    assert inner, "the loader refuses an `iterate` without `apply`"
    try:
        return await evaluate(site, inner, {"artifact": job.artifact, "item": item, "index": index})
    except WorkflowAbortedError as error:
        own = inner.spec.on_error != "fail"
        policy = (inner if own else job.step).spec.on_error
        site.note("step_failed", step=inner.label, error=str(error), on_error=policy)
        if policy == "fail":
            raise WorkflowAbortedError(f"item {index}, {inner.label}: {error}") from None
        if policy == "skip":
            return NOTHING
        return yields.empty_value(site.skill, inner, True) if own else None
