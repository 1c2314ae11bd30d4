"""Splits a text into parts that a small model can read."""

PART_CHARS = 4000
_BREAKS = ("\n\n", "\n", ". ", "。", " ")


def split(artifact: dict[str, dict[str, str]]) -> dict[str, list[str]]:
    text = artifact["data"]["text"].strip()
    if not text:
        raise ValueError("there is no text to summarize")
    parts, start = [], 0
    while start < len(text):
        end = _end_of_part(text, start)
        parts.append(text[start:end].strip())
        start = end
    return {"parts": [part for part in parts if part]}


def _end_of_part(text: str, start: int) -> int:
    """After the strongest break in the second half of the part."""
    limit = start + PART_CHARS
    for mark in _BREAKS if limit < len(text) else ():
        if (found := text.rfind(mark, start + PART_CHARS // 2, limit)) >= 0:
            return found + len(mark)
    return limit
