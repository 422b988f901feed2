from dataclasses import dataclass, field
from decimal import Decimal


class OverdrawnError(Exception):
    pass


@dataclass
class Account:
    owner: str
    balance: Decimal = Decimal("0.00")
    history: list[str] = field(default_factory=list)

    def post(self, amount: Decimal, note: str) -> None:
        if self.balance + amount < 0:
            raise OverdrawnError(f"{self.owner} lacks {-(self.balance + amount)}")
        self.balance += amount
        self.history.append(f"{note:<12}{amount:>+10}")


accounts = {name: Account(name, Decimal(100)) for name in ("ada", "bo", "cy")}
for payer, payee, text in [("ada", "bo", "12.50"), ("cy", "ada", "140"), ("bo", "cy", "99.99")]:
    try:
        accounts[payer].post(-Decimal(text), "to " + payee)
        accounts[payee].post(Decimal(text), "from " + payer)
    except OverdrawnError as error:
        print("refused:", error)
for account in accounts.values():
    print(account.owner.title(), account.balance, *account.history, sep="\n  ")
