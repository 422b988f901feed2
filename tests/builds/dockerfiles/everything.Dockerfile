FROM git.test:5000/box:1
WORKDIR /app
COPY . .
RUN rm -r src/lib /etc/group && mv data moved && ln a.txt hard && chmod 4750 b.txt
RUN mkdir -m 700 /run/service && mkfifo /run/service/pipe
