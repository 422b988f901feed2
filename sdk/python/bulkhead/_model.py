"""The base of every reply."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


def _json_name(field: str) -> str:
    """A field that is a keyword in Python has an underscore after it."""
    return to_camel(field.removesuffix("_"))


class Model(BaseModel):
    model_config = ConfigDict(
        alias_generator=_json_name, populate_by_name=True, defer_build=True, protected_namespaces=()
    )


def as_spec(value: object) -> object:
    """A reply, as it can be sent back."""
    if isinstance(value, Model):
        fields = type(value).model_fields
        return {
            name.removesuffix("_"): as_spec(part)
            for name, part in value
            if part != fields[name].default
        }
    return [as_spec(item) for item in value] if isinstance(value, list) else value
