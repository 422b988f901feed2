FROM git.test:5000/service:1
RUN echo $VIA $(id -u) $(id -G) $PWD >seen
CMD ["--other"]
