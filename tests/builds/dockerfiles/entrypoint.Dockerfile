FROM git.test:5000/service:1
ENTRYPOINT ["/bin/echo", "own"]
