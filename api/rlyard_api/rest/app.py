"""The FastAPI application."""

from importlib.metadata import version

from anyio import CapacityLimiter
from fastapi import FastAPI, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi_offline import FastAPIOffline

from rlyard_api import dashboard
from rlyard_api.monitoring.monitor import Monitor
from rlyard_api.rest import openapi, problems
from rlyard_api.rest.loopback import LoopbackOnly
from rlyard_api.rest.prefix import UnderPrefix
from rlyard_api.rest.routes import (
    audit,
    bundles,
    evaluations,
    exports,
    jobs,
    keys,
    policies,
    projects,
    registry,
    results,
    stream,
    studies,
    system,
    webhooks,
)
from rlyard_api.service.service import Service
from rlyard_store.settings import Settings

_ROUTERS = (
    *(jobs, results, exports, policies, stream, bundles, studies, evaluations),
    *(registry, webhooks, projects, keys, audit, system),
)


def create_app(service: Service, monitor: Monitor, settings: Settings) -> FastAPI:
    app = describe_routes()
    app.state.service, app.state.monitor = service, monitor
    app.state.stream_threads = CapacityLimiter(stream.THREADS)
    app.state.metrics_need_key = settings.metrics_need_key
    if service.tokens and settings.oidc_client_id:
        from rlyard_api.rest.routes import sign_in  # Only now, since PyJWT is slow to load.

        sign_in.install(app, settings, service.tokens)
    dashboard.install(app, offers_sign_in=bool(settings.oidc_client_id))
    app.add_route("/docs", _docs_page, include_in_schema=False)
    app.add_middleware(UnderPrefix)
    app.add_middleware(LoopbackOnly, gate=service.gate)
    problems.install(app)
    return app


def describe_routes() -> FastAPI:
    """Enough for the OpenAPI document, with no service behind it."""
    app = FastAPIOffline(
        title="rlyard",
        summary="Train PPO, A2C, A3C and SAC; get back learning curves and a policy.",
        version=version("rlyard"),
        servers=[{"url": "."}],  # Where the document lies, under any proxy's path.
        docs_url=None,
        redoc_url=None,
        static_url="/docs/static",
        responses=problems.DOCUMENTED,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for module in _ROUTERS:
        app.include_router(module.router)
    openapi.complete(app)
    return app


async def _docs_page(_: Request) -> Response:
    """Its addresses are relative, as the dashboard's are, so it works under any proxy's path."""
    return get_swagger_ui_html(
        title="rlyard API",
        openapi_url="openapi.json",
        swagger_js_url="docs/static/swagger-ui-bundle.js",
        swagger_css_url="docs/static/swagger-ui.css",
        swagger_favicon_url="docs/static/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},
    )
