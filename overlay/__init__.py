"""The ctxfs tree and its front ends."""
