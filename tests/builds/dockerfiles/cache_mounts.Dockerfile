FROM git.test:5000/box:1
RUN --mount=type=cache,id=shared,target=/var/one echo kept >/var/one/f
RUN --mount=type=cache,id=shared,target=/var/two,sharing=locked cp /var/two/f /from-cache
RUN --mount=type=tmpfs,target=/tmp echo lost >/tmp/f
RUN --mount=type=secret,id=absent [ ! -e /run/secrets/absent ]
USER app
RUN --mount=type=cache,target=/home/app/cache,uid=1000,gid=1000,mode=0700 stat -c '%u %a' /home/app/cache >/home/app/seen
