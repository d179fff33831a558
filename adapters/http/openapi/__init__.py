"""Writes an `http` source from an OpenAPI or Swagger spec.

`loading` reads the spec and `spec` looks into it. `endpoints` describes each list, with `paging` and `access`;
`choice` keeps a few of them, and `writing` puts those into YAML.
"""

from .loading import BadSpec
from .writing import Draft, draft_source

__all__ = ["BadSpec", "Draft", "draft_source"]
