"""The stated limits. Past one of these comes a refusal, never a silent cut."""

MIB = 1 << 20

SKILL_FILE_BYTES = MIB
VALUE_BYTES = 32 * MIB
JSON_DEPTH = 100
ITERATE_ITEMS = 100_000
SUB_SKILL_DEPTH = 16
PYTHON_MEMORY_BYTES = 1024 * MIB
