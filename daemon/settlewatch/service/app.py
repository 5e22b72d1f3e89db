"""Everything that the daemon serves over HTTP."""

from importlib.metadata import version

from fastapi import FastAPI, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from settlewatch.service.api import deliveries as delivery_routes
from settlewatch.service.api import reading, recording, results
from settlewatch.service.runner import Runner
from settlewatch.service.web import actions, deliveries, login, market, pages
from settlewatch.service.web.gate import Gate
from settlewatch.service.web.problems import ANSWERED, answer
from settlewatch.service.web.render import STATIC
from settlewatch.service.web.visit import API


def create_app(runner: Runner) -> FastAPI:
    app = FastAPI(
        title="Settlewatch",
        summary="Which futures settle prices to verify today, and what became of them.",
        version=version("settlewatch"),
        openapi_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(ANSWERED, answer),
        generate_unique_id_function=lambda route: route.name,
    )
    app.add_middleware(Gate, runner=runner)

    @app.get("/metrics", include_in_schema=False)
    def metrics() -> Response:
        return Response(runner.metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.api_route("/-/healthy", methods=["GET", "HEAD"], include_in_schema=False)
    async def healthy() -> Response:
        return _health(runner.liveness_fault(), "healthy")

    @app.api_route("/-/ready", methods=["GET", "HEAD"], include_in_schema=False)
    def ready() -> Response:
        return _health(runner.readiness_fault(), "ready")

    @app.get(f"{API}/openapi.json", include_in_schema=False)
    def description() -> Response:
        address = (runner.context.settings.web.public_url or "").rstrip("/")
        return JSONResponse(app.openapi() | {"servers": [{"url": address or "/"}]})

    for router in (pages.router, market.router, actions.router, login.router, deliveries.router):
        app.include_router(router, include_in_schema=False)
    for router in (results.router, reading.router, recording.router, delivery_routes.router):
        app.include_router(router, prefix=API)
    app.mount("/static", StaticFiles(directory=STATIC))
    return app


def _health(fault: str | None, state: str) -> Response:
    if fault:
        return PlainTextResponse(f"Not {state}: {fault}.\n", 503)
    return PlainTextResponse(f"Settlewatch is {state}.\n")
