# shellcheck shell=bash disable=SC2034 # build.sh reads these.
# The layer of `dev`: compilers, and Docker.

packages=(build-essential cmake ninja-build pkg-config python3-dev docker.io docker-compose iptables
  nftables fuse3)

choose_packages() {
  local name
  for name in docker-buildx docker-cli; do # Debian 13 has them apart.
    if offered "$name"; then packages+=("$name"); fi
  done
}

finish() {
  cat >/usr/local/bin/docker <<'END'
#!/bin/sh
# Starts the daemon when it is first needed.
name=${0##*/}
if [ ! -d /dev/.modules ]; then # On gVisor, containers have the machine's network or none.
  case "$name $*" in
  docker-compose* | 'docker compose'* | 'docker network create'*)
    echo "Docker's networks, and so Compose, need a microVM. Give --require-microvm." >&2
    exit 125
    ;;
  *' --net'*) ;;
  'docker run '* | 'docker create '* | 'docker build '*)
    verb=$1
    shift
    set -- "$verb" --network host "$@"
    ;;
  esac
fi
[ -e /run/docker.ready ] || [ -n "${DOCKER_HOST:-}" ] || sudo /usr/local/sbin/start-docker || exit
if [ "$name $1" = 'docker compose' ] && [ ! -e /usr/libexec/docker/cli-plugins/docker-compose ]; then
  name=docker-compose
  shift
fi
exec "/usr/bin/$name" "$@"
END
  ln -s docker /usr/local/bin/docker-compose

  cat >/usr/local/sbin/start-docker <<'END'
#!/bin/sh
set -e
exec 9>/run/docker.lock
flock 9
[ ! -e /run/docker.ready ] || exit 0
# Its overlays cannot lie on the root, which is one itself.
mkdir -p /dev/.disk/docker /var/lib/docker
mountpoint -q /var/lib/docker || mount --bind /dev/.disk/docker /var/lib/docker
# It is to outlast the command that started it, even one that is killed with all it started.
echo $$ >/sys/fs/cgroup/cgroup.procs
if [ -d /dev/.modules ]; then
  set -- dockerd --group user
else # runc wants a tree for each of gVisor's controllers, where the agent has mounted one.
  set -- unshare --mount sh -ec 'cd /sys/fs; umount -l cgroup; mount -t tmpfs tmpfs cgroup
    for each in cpu cpuacct cpuset devices memory pids; do
      mkdir cgroup/$each; mount -t cgroup -o $each cgroup cgroup/$each
    done
    exec dockerd --group user --bridge=none --iptables=false --ip6tables=false --ip-forward=false'
fi
setsid "$@" </dev/null >/run/docker.log 2>&1 9>&- &
until curl --silent --fail --output /dev/null --unix-socket /run/docker.sock http://docker/_ping; do
  kill -0 $! 2>/dev/null || { tail /run/docker.log >&2 && exit 125; }
  sleep 0.2
done
touch /run/docker.ready
END

  cat >/usr/local/sbin/runc <<'END'
#!/bin/sh
# Has each new container trust the gateway, as the machine's own programs do.
previous=
for word; do
  if [ "$previous" = --bundle ] && [ -e /usr/local/share/ca-certificates/bulkhead-gateway.crt ]; then
    jq --arg file /dev/ca-certificates.crt '
      .mounts += [{destination: $file, type: "bind", options: ["bind", "ro"],
                   source: "/etc/ssl/certs/ca-certificates.crt"}] |
      .process.env += (["CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS", "PIP_CERT",
                        "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"] - (.process.env | map(split("=")[0])) |
                       map("\(.)=\($file)"))' "$word/config.json" >"$word/trusting.json" &&
      mv "$word/trusting.json" "$word/config.json"
  fi
  previous=$word
done
exec /usr/sbin/runc "$@"
END
  chmod +x /usr/local/bin/docker /usr/local/sbin/{start-docker,runc}
}
