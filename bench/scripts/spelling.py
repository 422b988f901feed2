import string

WORDS = "sandbox snapshot template gateway worker secret policy restore stream queue".split()
NOTE = "The wroker will restor a snapshto, and the gatewy holds each secert!"


def distance(a: str, b: str) -> int:
    previous = list(range(len(b) + 1))
    for i, left in enumerate(a, 1):
        current = [i]
        for j, right in enumerate(b, 1):
            current.append(min(previous[j] + 1, current[-1] + 1, previous[j - 1] + (left != right)))
        previous = current
    return previous[-1]


def mend(token: str) -> str:
    word = token.strip(string.punctuation)
    near = [w for w in WORDS if abs(len(w) - len(word)) < 2 and w[0] == word[0].casefold()]
    best = min(near, key=lambda w: distance(w, word.lower()), default=word)
    return token.replace(word, best) if distance(best, word) <= 2 else token


before = NOTE.split()
after = [mend(token) for token in before]
print(" ".join(after))
changes = [(old, new) for old, new in zip(before, after, strict=True) if old != new]
print(len(changes), "changes:", ", ".join("->".join(pair) for pair in changes))
