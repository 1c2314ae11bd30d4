"""Answering one call: the prompt as tokens, then each line of the short form under its grammar."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import numpy as np
from llguidance import LLMatcher, LLTokenizer

from reyn.jsonio import JsonObject, parse
from reyn.kernel.calls import Completion, ModelCall, Usage
from reyn.models.embedded import grammar, layout, prompt
from reyn.models.embedded.choices import NO_TOOL
from reyn.models.embedded.network import Checkpoint, Network
from reyn.models.embedded.opening import ROUTES, Turn
from reyn.models.embedded.prompt import Question

OnTokens = Callable[[int], None]

_ONLY_ROUTE = "It is the only route on offer."
_CUT = "the embedded model's reply was cut at"
_REPORT_EVERY = 8
# Greedy decoding would mostly repeat a rejected reply.
_RETRY_TEMPERATURE = 0.7
# Null is one token, and competes with a first token that all numbers, or all strings, have in common.
_NULL_LEAN = 1.5
_LEAST_ROOM = 16


class _LimitError(Exception):
    """Says which limit the prompt or the reply has reached, and the cure."""


class Engine:
    """For one thread at a time."""

    def __init__(self, folder: Path, checkpoint: Checkpoint) -> None:
        self.manifest = manifest = msgspec.json.decode((folder / layout.MANIFEST).read_bytes(), type=layout.Manifest)
        with ThreadPoolExecutor(1) as pool:
            network = pool.submit(Network, folder, manifest, checkpoint)
            # Slices speed up masks, but take longer to build than a short reply would save.
            text = (folder / layout.TOKENIZER).read_text("utf-8")
            self.tokenizer = LLTokenizer(text, manifest.vocab_size, manifest.turn_end, slices=[])
            self.network = network.result()

    def answer(self, call: ModelCall, max_tokens: int, checkpoint: Checkpoint, on_tokens: OnTokens) -> Completion:
        writer = _Writer(self, max_tokens, checkpoint, on_tokens)
        try:
            completion = Completion(reply=_write_reply(writer, call))
        except _LimitError as error:
            completion = Completion(failure=f"{error}; {layout.HOSTED_INSTEAD}", text=writer.text)
        except ValueError as error:
            completion = Completion(unreadable=f"the reply could not be completed: {error}", text=writer.text)
        usage = Usage(writer.shown, len(writer.tokens), writer.cached, cost=0.0)
        return msgspec.structs.replace(completion, usage=usage)

    def encode(self, question: Question) -> tuple[list[int], list[int]]:
        """The tokens of the opening, and of the whole prompt."""
        context = self.manifest.context
        if (characters := sum(len(turn.text) for turn in question.turns)) > context * self.manifest.longest_token:
            raise self._too_long(f"{characters:,} characters")
        opening = self._encode(question.opening)
        tokens = [*opening, *self._encode(question.turns), *self._heading("assistant", "")]
        if context - len(tokens) < _LEAST_ROOM:
            raise self._too_long(f"{len(tokens):,} tokens")
        return opening, tokens

    def _too_long(self, size: str) -> _LimitError:
        return _LimitError(
            f"the prompt of {size} is too long for the embedded model's context of {self.manifest.context:,} tokens; "
            "shorten or split the input, or what its ops read"
        )

    def _encode(self, turns: Iterable[Turn]) -> list[int]:
        ending = [self.manifest.turn_end, *self.tokenizer.tokenize_str("\n")]
        return [token for turn in turns for token in (*self._heading(*turn), *ending)]

    def _heading(self, role: str, text: str) -> list[int]:
        spell = self.tokenizer.tokenize_str
        if role == "assistant" and self.manifest.thought:  # an empty thought tells the model to answer at once
            start, end = self.manifest.thought
            return [self.manifest.turn_start, *spell(f"{role}\n"), start, *spell("\n\n"), end, *spell(f"\n{text}")]
        return [self.manifest.turn_start, *spell(f"{role}\n{text}")]


def _write_reply(writer: _Writer, call: ModelCall) -> JsonObject:
    *tools, routes = prompt.questions(call)
    for question in tools:
        reply = _write_answer(writer, question, call)
        if reply and prompt.is_grounded(reply["control_ir"][0], call.frame):
            return reply
    return _write_answer(writer, routes, call)


def _write_answer(writer: _Writer, question: Question, call: ModelCall) -> JsonObject:
    """It is empty where the answer is that no tool is needed."""
    leaning = {writer.first_token(label): amount for label, amount in question.leaning.items() if amount}
    writer.begin(question)
    by_label = {choice.label: choice for choice in question.choices}
    # A reason that comes first makes for a better choice of route. Elsewhere it would only cost time.
    reason = writer.line("Reason:", [grammar.REASON])[0] if question.opening is ROUTES else ""
    label, confidence = writer.line("Choice:", [grammar.one_of(by_label)], leaning=leaning)
    choice, data = by_label[label], None
    if choice is NO_TOOL:
        return {}
    if choice.type == "abort":
        reason = reason or writer.line("Reason:", [grammar.REASON])[0]
    else:
        reason = reason or _ONLY_ROUTE
        writer.show(f"Form: {prompt.form(choice, call.frame)}\n")
        leaning = {writer.first_token("null"): _NULL_LEAN}
        data = parse(writer.line("Data:", grammar.for_data(choice.schema), len(call.rejected), leaning)[0])
    return choice.reply(data, reason, confidence)


class _Writer:
    """One reply in the making. Tokens wait unread until logits are needed, so forced ones cost no step of their own."""

    def __init__(self, engine: Engine, max_tokens: int, checkpoint: Checkpoint, on_tokens: OnTokens) -> None:
        self._engine, self._max_tokens, self._checkpoint, self._on_tokens = engine, max_tokens, checkpoint, on_tokens
        self._room = self.cached = self.shown = 0
        self._unread: list[int] = []
        self.tokens: list[int] = []

    def begin(self, question: Question) -> None:
        opening, tokens = self._engine.encode(question)
        self._engine.network.prime(opening, self._checkpoint)
        cached = self._engine.network.rewind(tokens)
        self._room, self._unread = self._engine.manifest.context - len(tokens), tokens[cached:]
        self.cached, self.shown = self.cached + cached, self.shown + len(tokens)

    def first_token(self, label: str) -> int:
        return self._engine.tokenizer.tokenize_str(f" {label}")[0]

    @property
    def text(self) -> str:
        return self._engine.tokenizer.decode_str(self.tokens)

    def show(self, text: str) -> None:
        """Puts more of the prompt in the middle of the reply."""
        tokens = self._engine.tokenizer.tokenize_str(text)
        self._spend(len(tokens))
        self._unread += tokens
        self.shown += len(tokens)

    def line(
        self, heading: str, grammars: Iterable[str], seed: int = 0, leaning: dict[int, float] | None = None
    ) -> tuple[str, float]:
        """The text after the heading, and its probability. Greedy without a `seed`. Raises ValueError at a dead end."""
        tokenizer = self._engine.tokenizer
        matchers = (LLMatcher(tokenizer, each, log_level=0) for each in grammars)
        matcher = next(each for each in matchers if not each.is_error())
        random = np.random.default_rng(seed) if seed else None
        self._add(tokenizer.tokenize_str(heading))
        start, probability = len(self.tokens), 1.0
        while not matcher.is_accepting():
            if not (tokens := matcher.compute_ff_tokens()):
                token, share = self._pick(matcher, random, leaning or {})
                tokens, probability = [token], probability * share
            if not matcher.consume_tokens(tokens):
                raise ValueError(matcher.get_error().partition("\n")[0])
            self._add(tokens)
        return tokenizer.decode_str(self.tokens[start:])[1:-1], probability

    def _pick(
        self, matcher: LLMatcher, random: np.random.Generator | None, leaning: dict[int, float]
    ) -> tuple[int, float]:
        logits = self._engine.network.read(self._unread, self._checkpoint)
        self._unread = []
        allowed = np.frombuffer(matcher.compute_logit_bias(), np.uint8)[: len(logits)] > 0
        allowed[self._engine.manifest.special_tokens] = False
        if not allowed.any():
            raise ValueError(matcher.get_error().partition("\n")[0] or "no token fits the schema here")
        logits = np.where(allowed, logits, -np.inf)
        logits[list(leaning)] += list(leaning.values())
        token = int(np.argmax(logits + _RETRY_TEMPERATURE * random.gumbel(size=len(logits)) if random else logits))
        weights = np.exp(logits - logits.max())
        return token, float(weights[token] / weights.sum())

    def _add(self, tokens: list[int]) -> None:
        before = len(self.tokens)
        if before + len(tokens) > self._max_tokens:
            raise _LimitError(f"{_CUT} its limit of {self._max_tokens} tokens; raise `max_tokens` in the model's class")
        self._spend(len(tokens))
        self.tokens += tokens
        self._unread += tokens
        if len(self.tokens) // _REPORT_EVERY > before // _REPORT_EVERY:
            self._on_tokens(len(self.tokens))

    def _spend(self, count: int) -> None:
        self._room -= count
        if self._room < 0:
            context = self._engine.manifest.context
            raise _LimitError(f"{_CUT} the end of its context of {context:,} tokens; shorten the input")
