"""The backbones, as users choose between them."""

from collections.abc import Mapping

from pydantic import BaseModel, Field

from models.backbones.record import Record
from models.backbones.registry import DEFAULT


class BackboneInfo(BaseModel):
    name: str = Field(examples=["siglip2"])
    purpose: str = Field(examples=["Finds what is drawn, whatever the style."])
    size_mb: int = Field(description="Of the download.", examples=[1501])
    licence: str = Field(examples=["Apache-2.0"])
    needs_training: bool = Field(examples=[False])
    trainable: bool = Field(description="Whether `inkseek train` takes it.")
    trained_from: str | None = Field(description="If it is one of your own.", examples=[None])
    regions: bool = Field(description="Whether it can search for fragments.")
    default: bool
    media: str = Field(description="What its collections hold.", examples=["picture"])
    queries: list[str] = Field(
        description="What it can be asked with.", examples=[["picture", "text"]]
    )


def list_backbones(records: Mapping[str, Record]) -> list[BackboneInfo]:
    return [
        BackboneInfo(
            name=record.name,
            purpose=record.purpose,
            size_mb=record.download_mb,
            licence=record.licence,
            needs_training=record.implementation is None,
            trainable=record.trainer is not None and record.saved is None,
            trained_from=record.saved and record.saved.base,
            regions=record.takes_regions,
            default=record.name == DEFAULT,
            media=record.medium,
            queries=list(record.queries),
        )
        for record in records.values()
    ]
