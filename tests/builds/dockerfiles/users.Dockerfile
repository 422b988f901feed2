FROM git.test:5000/box:1
USER app
WORKDIR /home/app/work
RUN (id -u && id -g && id -G | xargs -n 1 | sort) >id && mkdir own
USER 4321:staff
RUN id -u >/tmp/number
USER root
WORKDIR ../../../srv
RUN pwd >here
USER app:staff
