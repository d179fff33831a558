"""What `init`, `doctor` and `hook` do."""
