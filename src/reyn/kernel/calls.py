"""What the kernel asks of the world, and what comes back."""

from __future__ import annotations

from msgspec import Struct

from reyn.jsonio import Json, JsonObject


class Menu(Struct, frozen=True, eq=False, weakref=True):
    """What a reply may be. One object serves every call of a phase, so work on it is cached by identity."""

    # The frame's `candidate_outputs`. Each `artifact_schema` stands alone: its `$ref`s point inside it.
    candidates: list[JsonObject]
    # One closed object schema for each form of op on offer. `kind`, a const, is its first property.
    ops: list[JsonObject]


class Rejection(Struct, frozen=True):
    reply: str
    findings: list[str]


class ModelCall(Struct, frozen=True, tag="model"):
    frame: JsonObject
    menu: Menu
    # This turn's invalid replies so far, oldest first.
    rejected: tuple[Rejection, ...] = ()
    model_class: str | None = None


class Usage(Struct, frozen=True, omit_defaults=True):
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0  # reasoning included
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = None  # US dollars; None where no price is known


class Completion(Struct, frozen=True, omit_defaults=True):
    """A model's answer. Exactly one of `reply`, `unreadable` and `failure` is set."""

    # The object as the contract has it, any translation undone, and not yet checked.
    reply: JsonObject | None = None
    # Why `text` is not one JSON object. The model is asked again.
    unreadable: str | None = None
    # A refusal, a cut reply or a prompt too long, with its cure. The phase fails.
    failure: str | None = None
    # What the model wrote, kept only where there is no `reply`.
    text: str = ""
    usage: Usage = Usage()


class PythonCall(Struct, frozen=True, tag="python"):
    """Gives `{value}`, `{error}` or `{status: "skipped"}`, and maybe `printed`."""

    module: str
    function: str
    argument: Json
    unsafe: bool
    idempotent: bool
    timeout: float


class OpCall(Struct, frozen=True, tag="op"):
    """Gives the op's `status`, and its `error` or what it yields."""

    op: JsonObject
    # A result that goes into a prompt is cut sooner than one that goes to a step.
    for_model: bool = False


class LoadCall(Struct, frozen=True, tag="load"):
    """For a sub-skill that is named at run time. Gives `{folder, texts}`, or `{status, error}`."""

    skill: str


class CatalogCall(Struct, frozen=True, tag="catalog"):
    """Gives `{entries}`: the skills or tools that an op of this kind can name."""

    kind: str


Call = ModelCall | PythonCall | OpCall | LoadCall | CatalogCall


def essence(call: Call) -> Json:
    """What must be the same for a recorded answer to stand: no limits, and no wording of Reyn's own."""
    match call:
        case ModelCall(frame=frame):
            return (
                frame["input_artifact"],
                frame["execution"],
                frame.get("control_ir_results"),
                len(call.rejected),
            )
        case PythonCall():
            return call.module, call.function, call.argument
        case _:
            return call
