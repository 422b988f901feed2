FROM git.test:5000/box:1 AS common
ENV SHARED=yes
RUN echo common >/common

FROM common AS broken
RUN false

FROM common AS build
RUN mkdir -p /out/bin && echo $SHARED >/out/bin/tool && chmod 4755 /out/bin/tool && \
    ln /out/bin/tool /out/same && ln -s bin/tool /out/link && mkdir -m 700 /out/own && chown app:staff /out/own

FROM common
COPY --from=build /out /opt
COPY --from=2 --chown=5:6 /out/link /followed
COPY --from=build /out/b*/t* /tools/
COPY --from=git.test:5000/service:1 /srv/own /from-image
