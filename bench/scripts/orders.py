import hashlib
import json
from typing import Any

ORDERS = """[
  {"id": 1, "customer": {"name": "Zo\\u00eb", "tier": "gold"}, "lines": [[2, 9.5], [1, 120]]},
  {"id": 2, "customer": {"name": "Sam"}, "lines": []},
  {"id": 3, "customer": {"name": "Ola", "tier": null}, "lines": [[12, 0.35]], "rush": true}
]"""


def flatten(value: Any, prefix: str = "") -> dict[str, Any]:
    if not isinstance(value, dict):
        return {prefix.rstrip("."): value}
    flat: dict[str, object] = {}
    for key, inner in value.items():
        flat |= flatten(inner, f"{prefix}{key}.")
    return flat


report = []
for order in json.loads(ORDERS):
    total = sum(count * price for count, price in order.pop("lines"))
    if order["customer"].get("tier") == "gold":
        total *= 0.9
    report.append(flatten(order) | {"total": round(total, 2)})

text = json.dumps(report, indent=1, ensure_ascii=False)
print(text)
print(hashlib.sha1(text.encode()).hexdigest()[:12])
