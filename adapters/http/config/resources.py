"""`resources`: what to fetch, and how its records read."""

import re
from typing import Any, Literal

from msgspec import field

from overlay.contract import Duration, Options

from .client import Paginator, Rule, Rules, Scalar


class Incremental(Options, kw_only=True):
    cursor_path: str
    initial_value: Scalar | None = None
    start_param: str = ""  # Or write {incremental.start_value} anywhere in the request.
    start_format: Literal["cursor", "epoch", "epoch_ms"] = "cursor"
    lag: Duration = Duration(60)
    row_order: Literal["any", "asc", "desc"] = "any"


class ResponseAction(Options, kw_only=True):
    """An error that means "there is nothing here"."""

    action: Literal["ignore"]
    status_code: int | None = None
    content: str = ""


class Endpoint(Options, kw_only=True):
    path: str = ""
    method: Literal["GET", "POST"] = "GET"
    params: dict[str, Scalar | list[Scalar]] = {}
    json: dict[str, Any] | None = None
    form: dict[str, Scalar] | None = None
    data_selector: str = "$"
    one_record: bool = False
    paginator: Paginator | None = None
    incremental: Incremental | None = None
    response_actions: list[ResponseAction] = []
    truncated_when: Rules = []
    withheld_when: Rules = []

    def __post_init__(self) -> None:
        if "://" in self.path.partition("?")[0]:
            raise ValueError("give the path below base_url, not a URL")
        if [self.json, self.form].count(None) < (2 if self.method == "GET" else 1):
            raise ValueError("a body takes `method: POST`, and either `json` or `form`")


class Text(Options, kw_only=True):
    """The fields of a record that make a piece of text."""

    body: str = "body"
    body_format: Literal["markdown", "html", "adf", "slack", "notion"] = "markdown"
    fields: list[str] | dict[str, str] | None = None  # A mapping gives each a label.
    author: str = "user|author"
    created: str = "created_at"


class Child(Text, kw_only=True):
    resource: str
    label: str = "Comment"  # With none, the text goes on from the body.
    on: dict[str, str] = {}  # The child's fields, and the parent's that they equal.


class DocumentConfig(Text, kw_only=True):
    title: str = "title"
    id: str = ""  # For the file's name, in place of the key.
    former_ids: str = ""  # Those that it had before it moved, such as ENG-12.
    updated: str = "updated_at"
    url: str = "html_url"
    children: list[Child] = []
    names: dict[str, str] = {}  # Resources, and the field of each that names a record.
    people: list[str] = []  # Fields, besides `author`, that hold a key of one of those.
    daily: bool = False  # One file for each day, in place of one for each record.


class Extract(Options, kw_only=True):
    path: str
    pattern: str

    def __post_init__(self) -> None:
        try:
            re.compile(self.pattern)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"the pattern is not a regular expression: {error}") from None


class Resource(Options, kw_only=True):
    name: str
    description: str = ""
    primary_key: str | list[str] = "id"
    endpoint: Endpoint = field(default_factory=Endpoint)
    document: DocumentConfig | None = None
    for_each: dict[str, list[str]] = {}
    include_from_parent: list[str] = []
    parent_when: Rule | None = None
    refetch: Literal["always", "on_parent_change"] | None = None
    skip_when: Rules = []
    extract: dict[str, Extract] = {}

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w-]{0,99}", self.name):
            raise ValueError("a resource's name takes up to 100 letters, digits, _ and -")
        if not self.primary_key:
            raise ValueError("primary_key needs at least one field")
