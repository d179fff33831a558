from tests.http.conftest import api

__all__ = ["api"]
