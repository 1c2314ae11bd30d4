import re

HOURS = {"low": 72, "normal": 24, "high": 4}


def find_amounts(artifact):
    return re.findall(r"[$€£]\d+(?:[.,]\d+)*", artifact["data"]["problem"])


def hours_to_answer(artifact):
    return HOURS[artifact["data"]["urgency"]]
