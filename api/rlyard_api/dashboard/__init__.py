"""The dashboard: static files that use the public REST API alone."""

from fastapi import FastAPI


def install(app: FastAPI) -> None:
    pass
