"""What clients send and get, for checking requests and for the OpenAPI document."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from fieldmark.answers import REVIEW_BELOW

Cell = Annotated[float, Field(allow_inf_nan=False, gt=-1e30, lt=1e30)] | str | list[str] | None


class NewClass(BaseModel):
    """A class to try for one request. A trait that is left out is unknown."""

    model_config = ConfigDict(extra="forbid", str_strip_whitespace=True)

    name: str = Field(min_length=1, max_length=200)
    traits: dict[str, Cell] = Field({}, description="By column, as `GET /traits` lists them.")
    description: str = Field("", max_length=5000)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid")

    top: int = Field(3, ge=1, le=100, description="How many guesses to give for each input.")
    only: list[str] | None = Field(None, description="The classes that may be answered.")
    group_by: str | None = Field(None, description="Answer with the values of this column of the table.")
    unseen_share: float | None = Field(None, gt=0, lt=1, description="The expected share of unseen classes.")
    review_below: float = Field(REVIEW_BELOW, ge=0, le=1, description="Review answers below this confidence.")
    coverage: float | None = Field(None, gt=0, le=1, description="Review all but this share of answers.")


class Guess(BaseModel):
    label: str
    confidence: float


class Prediction(BaseModel):
    id: str
    label: str | None
    confidence: float | None = Field(description="The chance that the label is right.")
    seen: bool | None
    review: bool
    top: list[Guess]
    error: str | None


class Reason(BaseModel):
    text: str
    effect: float = Field(description="The change in the class's log-odds.")


class Why(BaseModel):
    supporting: list[Reason]
    opposing: list[Reason]
    deciding: list[Reason]
    runner_up: str | None
    borrows: list[str]


class Explained(Prediction):
    why: Why | None = Field(description="Null after an error, or if it was not found in time.")
    tried: Guess | None = Field(description="How `new_class` did, wherever it ranks.")


class KnownClass(BaseModel):
    name: str
    seen: bool


class Trait(BaseModel):
    column: str
    kind: Literal["number", "choice", "choices"]
    choices: list[str] = []
    unit: str = ""
    low: float | None = None
    high: float | None = None
    value: Cell = None


class Problem(BaseModel):
    detail: str = Field(description="The cause and the fix.")


def request_description() -> dict[str, Any]:
    """The OpenAPI entries that FastAPI cannot infer, as one route takes three kinds of body."""
    photo, new_class = {"type": "string", "format": "binary"}, NewClass.model_json_schema()
    rows = {"type": "array", "items": {"type": "array", "items": {"type": "number"}}}
    ids = {"type": "array", "items": {"type": "string"}}
    bodies = {
        "multipart/form-data": {
            "type": "object",
            "properties": {"photos": {"type": "array", "items": photo}, "new_class": new_class},
        },
        "image/*": photo,
        "application/json": {
            "type": "object",
            "required": ["features"],
            "properties": {"features": rows, "ids": ids, "new_class": new_class},
        },
    }
    options = Options.model_json_schema()["properties"]
    return {
        "parameters": [{"name": name, "in": "query", "schema": schema} for name, schema in options.items()],
        "requestBody": {"required": True, "content": {kind: {"schema": s} for kind, s in bodies.items()}},
    }
