import os

mode = input()
if mode == "crash":
    os.abort()
while mode == "loop":
    pass
kept = []
while mode == "hog":
    kept.append(b"x" * (8 << 20))
print(mode)
