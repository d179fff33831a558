"""`mounts.yaml`: read, checked, and turned into sources."""

from .document import BadConfig
from .loader import STORES_VARIABLE, Config, Mounted, SqlLimits, config_for, load_config

__all__ = ["STORES_VARIABLE", "BadConfig", "Config", "Mounted", "SqlLimits", "config_for", "load_config"]
