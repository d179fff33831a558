# From the checkout's root: docker build -f deploy/Dockerfile -t ctxfs .
FROM python:3.13-slim-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev libfuse3-dev pkg-config
WORKDIR /src
COPY pyproject.toml README.md ./
COPY overlay overlay
COPY adapters adapters
RUN python -m venv /opt/ctxfs && /opt/ctxfs/bin/pip install --no-cache-dir ".[all]"

FROM python:3.13-slim-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends fuse3 && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/ctxfs /opt/ctxfs
ENV PATH=/opt/ctxfs/bin:$PATH \
    CTXFS_CONFIG=/etc/ctxfs/mounts.yaml \
    XDG_CACHE_HOME=/var/cache \
    XDG_DATA_HOME=/var/lib
HEALTHCHECK --interval=5s CMD ["test", "-e", "/shared/ctx/README.md"]
ENTRYPOINT ["ctxfs"]
CMD ["mount", "/shared/ctx", "--foreground", "--allow-other"]
