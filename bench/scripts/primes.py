import math


def sieve(limit: int) -> list[int]:
    is_prime = [True] * (limit + 1)
    for n in range(2, math.isqrt(limit) + 1):
        if is_prime[n]:
            for multiple in range(n * n, limit + 1, n):
                is_prime[multiple] = False
    return [n for n in range(2, limit + 1) if is_prime[n]]


def factors(n: int, primes: list[int]) -> dict[int, int]:
    powers: dict[int, int] = {}
    for prime in primes:
        while n % prime == 0:
            powers[prime] = powers.get(prime, 0) + 1
            n //= prime
        if n == 1:
            break
    return powers


primes = sieve(2000)
twins = [(a, b) for a, b in zip(primes, primes[1:], strict=False) if b - a == 2]
print(len(primes), "primes; the last twins are", twins[-1])
for number in (360, 1001, 65536, 999_999, math.comb(30, 12)):
    terms = (f"{p}^{k}" if k > 1 else str(p) for p, k in factors(number, primes).items())
    print(number, "=", " * ".join(terms))
