"""Ready-made `http` sources. Each is a YAML file, and here are its keys. `docs/presets.md` is the guide."""

from typing import Any

from overlay.contract import Duration

from .base import Preset, PresetConfig, check_names


class GitHubConfig(PresetConfig, kw_only=True):
    repos: list[str]
    token: str | None = None
    base_url: str = "https://api.github.com"

    def __post_init__(self) -> None:
        check_names(self.repos, r"\w[\w.-]*/(?!\.\.?$)[\w.-]+", "repos", "acme/api")

    @property
    def is_gitea(self) -> bool:
        return self.base_url.rstrip("/").endswith("/api/v1")

    def files(self) -> list[str]:
        return ["github", "gitea"] if self.is_gitea else ["github"]

    def values(self) -> dict[str, Any]:
        return super().values() | {
            "auth": None if self.token is None else {"type": "bearer", "token": self.token},
            "review_comments_on": None if self.is_gitea else {"_number": "number"},
            "line": "position" if self.is_gitea else "line|original_line",
        }


class SlackConfig(PresetConfig, kw_only=True):
    token: str
    private: bool = False
    joined_only: bool = True
    recent_only: bool = False
    window: Duration | None = None
    base_url: str = "https://slack.com/api"

    def files(self) -> list[str]:
        return ["slack"] if self.window is None else ["slack", "slack-window"]

    def values(self) -> dict[str, Any]:
        hidden = "Slack's plan hides older messages (upgrade it, or set `recent_only: true`)"
        return super().values() | {
            "types": "public_channel,private_channel" if self.private else "public_channel",
            "is_wanted": {"path": "is_member"} if self.joined_only else None,
            "is_limited": None if self.recent_only else {"path": "is_limited", "message": hidden},
        }


class LinearConfig(PresetConfig, kw_only=True):
    token: str
    teams: list[str] | None = None
    base_url: str = "https://api.linear.app"

    def __post_init__(self) -> None:
        if self.teams is not None:
            check_names(self.teams, r"[A-Z0-9]+", "teams", "ENG")

    def values(self) -> dict[str, Any]:
        """A filter on an unknown team matches nothing and succeeds, so each reply also lists the teams."""
        unknown = [
            {"path": "data.teams.nodes.*.key", "lacks": key, "message": f"the token sees no team {key}: check `teams`"}
            for key in self.teams or ()
        ]
        return super().values() | {
            "team_filter": self.teams and {"key": {"in": self.teams}},
            "team_count": len(unknown) or 1,
            "errors": [{"path": "errors", "message_path": "errors.*.message"}, *unknown],
        }


class JiraConfig(PresetConfig, kw_only=True):
    projects: list[str]
    email: str
    token: str

    def __post_init__(self) -> None:
        check_names(self.projects, r"\w+", "projects", "ENG")
        self.token = self.token.strip()
        if not self.token:
            raise ValueError("the token is empty")


class NotionConfig(PresetConfig, kw_only=True):
    token: str
    base_url: str = "https://api.notion.com/v1"


class GitHub(Preset):
    Config, kind = GitHubConfig, "Issues and pull requests"


class Slack(Preset):
    Config, kind = SlackConfig, "Slack workspace"


class Linear(Preset):
    Config, kind = LinearConfig, "Linear issues"


class Jira(Preset):
    Config, kind = JiraConfig, "Jira issues"


class Notion(Preset):
    Config, kind = NotionConfig, "Notion pages"
