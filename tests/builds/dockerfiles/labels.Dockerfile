FROM git.test:5000/box:1
MAINTAINER nobody
LABEL a=b "with space"="x y" version=${EDITION}
LABEL kind=replaced
EXPOSE 80 53/udp
EXPOSE ${PORT:-8080}
STOPSIGNAL SIGINT
HEALTHCHECK --interval=5s CMD true
VOLUME ["/home/app"]
