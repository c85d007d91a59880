"""What earlier formats called stored records and their fields, and what those records lacked."""

from typing import Any

from fairpick.data.column_plan import PERSON, PROTECTED, PROXY

# What format 1 called some records, and some records' fields.
_OLD_NAMES = {
    "number": "numeric encoder",
    "category": "categorical encoder",
    "tfidf": "tfidf encoder",
    "account": "model summary",
    "group account": "group summary",
    "metric account": "metric summary",
    "group rule": "group postprocessor",
    "membership": "group proxy model",
    "curve": "linear spline",
}
_OLD_FIELDS = {
    "additive classifier": {"curves": "splines"},
    "group proxy model": {"curves": "splines"},
    "group postprocessor": {"plain": "base_model", "membership": "group_model"},
    "smoothed regressor": {"teacher": "base_model", "waves": "fourier_features", "heights": "fourier_coef"},
}
# Format 2 had two names for the strategy "auto". Neither had a field with any effect.
_NAMES_OF_AUTO = ("boundary design", "robust design")
# How format 2 worded two of the reasons for leaving a column out.
_OLD_REASONS = {
    "not used: it tells which rows are one person's": PERSON,
    "not used: named for a protected trait": PROTECTED,
}


def upgraded(stored: Any) -> Any:
    """Stored JSON of any format, with the current names and fields."""
    if isinstance(stored, list):
        return [upgraded(item) for item in stored]
    if not isinstance(stored, dict) or stored["is"] == "array":
        return stored
    if stored["is"] == "dict":
        return {"is": "dict", "value": {key: upgraded(item) for key, item in stored["value"].items()}}
    if stored["is"] == "task":
        return {**stored, "is": "classification"} if stored["classes"] else {"is": "regression"}
    if stored["is"] in _NAMES_OF_AUTO:
        return {"is": "importance sampling"}
    name: Any = _OLD_NAMES.get(stored["is"], stored["is"])
    renamed = _OLD_FIELDS.get(name, {})
    record = {renamed.get(field, field): upgraded(item) for field, item in stored.items()} | {"is": name}
    if name == "encoder":
        unused = {column: _OLD_REASONS.get(reason, reason) for column, reason in record["unused"]["value"].items()}
        record["unused"]["value"] = unused
        # Only the reason for leaving it out told which column held the proxy label.
        record["proxy"] = record.get("proxy") or next((column for column in unused if unused[column] == PROXY), None)
    elif name == "stored target":  # A limit had four fields before targets could hold columns equal.
        record["limits"] = [limit if len(limit) > 4 else [*limit, []] for limit in record["limits"]]
    return record
