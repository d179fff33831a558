"""From a request to pages of records: `paging` uses the `client`, which adds `auth` and `pacing` to the `transport`."""
