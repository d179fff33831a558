"""`mounts.yaml`: read, checked, and turned into sources."""

from .document import BadConfig
from .loader import Config, Mounted, SqlLimits, config_for, load_config

__all__ = ["BadConfig", "Config", "Mounted", "SqlLimits", "config_for", "load_config"]
