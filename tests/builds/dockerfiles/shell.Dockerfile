FROM git.test:5000/box:1
ENTRYPOINT exec sleep 1000
SHELL ["/bin/env", "VIA=shell", "/bin/sh", "-ec"]
RUN echo $VIA >/via
RUN ["/bin/sh", "-c", "echo ${VIA:-exec} >/exec"]
