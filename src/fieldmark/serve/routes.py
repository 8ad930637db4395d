"""The service's routes."""

from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fieldmark import __version__
from fieldmark.errors import FieldmarkError
from fieldmark.report.pages import render
from fieldmark.serve import schemas
from fieldmark.serve.access import Access
from fieldmark.serve.class_form import form_of
from fieldmark.serve.guard import Guard, Json, refusal
from fieldmark.serve.parsing import read_question
from fieldmark.serve.service import Service

_TEMPLATES = Path(__file__).with_name("templates")


def build_app(service: Service, access: Access) -> FastAPI:
    # The interactive documentation pages are off, because they load their code from the network.
    app = FastAPI(
        title="fieldmark", version=__version__, docs_url=None, redoc_url=None, default_response_class=Json
    )
    app.add_middleware(Guard, access=access)
    for kind in (HTTPException, FieldmarkError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)
    page = render(_TEMPLATES / "page.html", _TEMPLATES / "page.js")

    @app.get("/", include_in_schema=False)
    async def home() -> HTMLResponse:
        return HTMLResponse(page)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers once the model is loaded. It needs no token."""
        return {"status": "ok"}

    # The guard checks the token; this only tells OpenAPI of it.
    bearer = [Depends(HTTPBearer(auto_error=False))] if access.token else []
    app.include_router(
        _model_routes(service), dependencies=bearer, responses={"4XX": {"model": schemas.Problem}}
    )
    return app


def _model_routes(service: Service) -> APIRouter:
    routes, method, asking = APIRouter(), service.recognizer.method, schemas.request_description()

    @routes.post("/predict", response_model=list[schemas.Prediction], openapi_extra=asking)
    async def predict(request: Request) -> Json:
        """One answer for each photo or row of features, in their order."""
        return Json(await service.predict(await read_question(request)))

    @routes.post("/explain", response_model=list[schemas.Explained], openapi_extra=asking)
    async def explain(request: Request) -> Json:
        """The answers of `/predict`, each with the traits for and against it."""
        return Json(await service.explain(await read_question(request)))

    @routes.get("/classes", response_model=list[schemas.KnownClass])
    def classes() -> Json:
        """Every class, and whether it has had examples."""
        pairs = zip(method.classes_.tolist(), method.seen_.tolist(), strict=True)
        return Json([{"name": name, "seen": seen} for name, seen in pairs])

    @routes.get("/traits")
    def traits(like: str | None = None) -> list[schemas.Trait]:
        """The columns that describe a class, with the values of the class `like`."""
        return form_of(method.fitted_.classes, like)

    @routes.get("/model")
    def model() -> Json:
        """The model's summary and checksum, as in `fieldmark info --json`, and whether it takes photos."""
        return Json(service.about)

    return routes


async def _refuse(_: Request, error: Exception) -> Json:
    if isinstance(error, HTTPException):
        return refusal(error)
    return refusal(HTTPException(422 if isinstance(error, FieldmarkError) else 400, str(error)))
