"""Multipart forms, as browsers, curl and Swagger UI send them."""

from typing import Annotated, Any

from fastapi import UploadFile
from pydantic import BaseModel, ConfigDict, WithJsonSchema, model_validator

# Swagger UI shows a file picker only for this schema.
File = Annotated[UploadFile, WithJsonSchema({"type": "string", "format": "binary"})]


class Fields(BaseModel):
    """A misspelt filter would silently widen a search, so unknown fields are refused."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, fields: Any) -> Any:
        """Forms send a field that was left empty as an empty string."""
        if not isinstance(fields, dict):
            return fields
        return {name: value for name, value in fields.items() if value not in ("", [""])}
