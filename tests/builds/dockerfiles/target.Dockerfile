FROM git.test:5000/box:1 AS first
ONBUILD RUN echo triggered >/trigger
ONBUILD ENV TRIGGERED=yes

FROM first AS wanted
RUN echo wanted >/wanted

FROM wanted
RUN false
