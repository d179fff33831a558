"""The MCP front end. Only `server` imports the SDK; `tools` are blocking calls on one `connection`."""
