"""The built-in sources. Each imports only `overlay.contract`."""
