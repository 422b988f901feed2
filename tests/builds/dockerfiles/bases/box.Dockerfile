FROM scratch
COPY busybox /bin/
RUN ["/bin/busybox", "--install", "-s", "/bin"]
RUN mkdir -p /etc /home/app /var && mkdir -m 1777 -p /tmp && chown 1000:1000 /home/app && \
    printf 'root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n' >/etc/passwd && \
    printf 'root:x:0:\nstaff:x:50:app\napp:x:1000:\n' >/etc/group
ENV PATH=/bin EDITION=first
LABEL kind=box
CMD ["sh"]
