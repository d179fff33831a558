# ctxfs holds the credentials and the right to mount. The agent gets only the tree. See docs/deployment.md.
services:
  ctxfs:
    build: {context: .., dockerfile: deploy/Dockerfile}
    init: true # The agent's orphans end up here, and need reaping.
    devices: [/dev/fuse]
    cap_add: [SYS_ADMIN]
    security_opt: ["apparmor:unconfined"] # Docker's own profile forbids mounting.
    env_file: [{path: "${CTXFS_PROJECT:?the folder that holds mounts.yaml}/secrets.env", required: false}]
    volumes:
      - ${CTXFS_PROJECT}:/etc/ctxfs:ro
      - data:/var/lib/ctxfs
      - type: bind
        source: ${CTXFS_SHARED:?an empty folder for the mount}
        target: /shared
        bind: {propagation: rshared}

  agent:
    image: debian:bookworm-slim # Put your agent's image and command here.
    command: [cat, /shared/ctx/README.md]
    pid: service:ctxfs # So that ctxfs can tell which process wrote a file in work/.
    user: "1000:1000" # Never the daemon's user, who may read its credentials in /proc.
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    environment: {CTXFS: /shared/ctx}
    depends_on:
      ctxfs: {condition: service_healthy}
    volumes:
      - type: bind
        source: ${CTXFS_SHARED}
        target: /shared
        bind: {propagation: rslave}

volumes:
  data:
