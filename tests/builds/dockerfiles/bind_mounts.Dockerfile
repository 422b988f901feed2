FROM git.test:5000/box:1 AS build
RUN mkdir /out && echo built >/out/f

FROM git.test:5000/box:1
RUN --mount=target=/context ls /context/src >/listed && ! touch /context/new
RUN --mount=type=bind,source=a.txt,target=/tmp/a.txt cp /tmp/a.txt /from-file
RUN --mount=type=bind,from=build,source=/out,target=/mnt,rw echo lost >/mnt/g && cat /mnt/* >/from-stage
RUN --mount=type=bind,source=data,target=/home ls /home >/covered
