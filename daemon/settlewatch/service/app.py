"""Everything that the daemon serves over HTTP."""

from fastapi import FastAPI, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from settlewatch.service.runner import Runner


def create_app(runner: Runner) -> FastAPI:
    app = FastAPI(docs_url=None, redoc_url=None, openapi_url=None)

    @app.get("/metrics", include_in_schema=False)
    def metrics() -> Response:
        return Response(runner.metrics(), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/-/healthy", include_in_schema=False)
    async def healthy() -> Response:
        return _health(runner.liveness_fault(), "healthy")

    @app.get("/-/ready", include_in_schema=False)
    def ready() -> Response:
        return _health(runner.readiness_fault(), "ready")

    return app


def _health(fault: str | None, state: str) -> Response:
    if fault:
        return PlainTextResponse(f"Not {state}: {fault}.\n", 503)
    return PlainTextResponse(f"Settlewatch is {state}.\n")
