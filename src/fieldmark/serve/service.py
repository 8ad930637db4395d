"""The work behind the routes. No request changes the model, and no upload is kept."""

import asyncio
import functools
import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from PIL import Image
from starlette.exceptions import HTTPException

from fieldmark.answers import Answerer
from fieldmark.errors import InputError, warn
from fieldmark.evaluation import batch_rows
from fieldmark.explanation import refuse_groups
from fieldmark.inputs import Batch, feature_batches
from fieldmark.names import separated
from fieldmark.recognizer import Recognizer
from fieldmark.report.wording import worded_reasons
from fieldmark.serve.batching import Batcher
from fieldmark.serve.class_form import with_new_class
from fieldmark.serve.parsing import Question
from fieldmark.serve.schemas import NewClass, Options

MOST_EXPLAINED, SECONDS_TO_EXPLAIN = 16, 30
Result = TypeVar("Result")


class Service:
    def __init__(self, recognizer: Recognizer) -> None:
        self.recognizer = replace(recognizer, cache=False)
        self.why_no_photos = _why_no_photos(self.recognizer)
        self._batcher = Batcher(self.recognizer.encoders)
        # Explanations and new classes can be slow, so they have a thread apart from plain predictions.
        self._scorer, self._explainer = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        # The page sends one new class with each of many photos.
        self._trying = functools.lru_cache(maxsize=4)(
            lambda text: with_new_class(self.recognizer, NewClass.model_validate_json(text))
        )
        if self.why_no_photos is None:
            Image.new("RGB", (64, 64)).save(blank := io.BytesIO(), "PNG")
            self._batcher.submit(["warm-up"], [blank.getvalue()]).result()

    @functools.cached_property
    def about(self) -> dict[str, Any]:
        model = self.recognizer
        checksum = model.file and model.checksum()  # One that was made in memory may not be storable.
        return model.info() | {"checksum": checksum, "takes_photos": self.why_no_photos is None}

    async def predict(self, question: Question) -> list[dict[str, Any]]:
        model, answerer = await self._answerer(question)
        batches = await self._features(question, model)

        def answers() -> list[dict[str, Any]]:
            return [answer.as_dict() for batch in batches for answer in answerer(batch)]

        return await _run(self._scorer, answers)

    async def explain(self, question: Question) -> list[dict[str, Any]]:
        if len(question.ids) > MOST_EXPLAINED:
            raise HTTPException(413, f"Ask for at most {MOST_EXPLAINED} explanations at a time.")
        refuse_groups(question.options.group_by)
        model, answerer = await self._answerer(question, top=len(self.recognizer.classes) + 1)
        (batch,) = await self._features(question, model)
        answers = await _run(self._scorer, lambda: list(answerer(batch)))
        added = set(model.classes.names.tolist()) - set(self.recognizer.classes.names.tolist())
        rows = [
            answer._replace(top=answer.top[: question.options.top]).as_dict()
            | {"why": None, "tried": next((g._asdict() for g in answer.top if g.label in added), None)}
            for answer in answers
        ]
        # One at a time, so that requests take turns, and nothing more is started once the time is up.
        with suppress(TimeoutError):
            async with asyncio.timeout(SECONDS_TO_EXPLAIN):
                for row, answer, x in zip(rows, answers, batch.X, strict=True):
                    if answer.error is None:
                        row["why"] = await _run(self._explainer, worded_reasons, model.method, x, answer, 4)
        return rows

    async def _answerer(self, question: Question, **changes: Any) -> tuple[Recognizer, Answerer]:
        model = self.recognizer
        if question.new_class is not None:
            model = await _run(self._explainer, self._trying, question.new_class.model_dump_json())
        return model, await _run(self._scorer, _answerer, model, question.options.model_copy(update=changes))

    async def _features(self, question: Question, model: Recognizer) -> list[Batch]:
        if not question.photos:
            X = model.features_of(question.data)
            return list(feature_batches(question.data, X, batch_rows(model.method)))
        if self.why_no_photos is not None:
            raise InputError(self.why_no_photos)
        batch = await asyncio.wrap_future(self._batcher.submit(question.ids, question.photos))
        if all(batch.errors):
            raise InputError(f"No photo could be read. '{batch.ids[0]}': {batch.errors[0]}")
        return [batch]


async def _run(thread: ThreadPoolExecutor, work: Callable[..., Result], *arguments: Any) -> Result:
    return await asyncio.wrap_future(thread.submit(work, *arguments))


def _answerer(model: Recognizer, options: Options) -> Answerer:
    # Not `model.answerer`, which would open a name in `only` as a file.
    only = None if options.only is None else separated(options.only, model.classes.names)
    return Answerer(model.method, only=only, **options.model_dump(exclude={"only"}))


def _why_no_photos(recognizer: Recognizer) -> str | None:
    advice = 'Send features made the same way as its training features, as JSON: {"features": [[...]]}.'
    if not recognizer.encoders:
        return f"This model takes features, not photos, because its encoder is not known. {advice}"
    try:
        for encoder in recognizer.encoders:
            _ = encoder.id
    except InputError as error:
        warn(f"Only features will be accepted, because the model's encoder is out of reach. {error}")
        return f"This server takes features, not photos, because it could not load the encoder. {advice}"
    return None
