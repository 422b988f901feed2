"""A CodeAgent of smolagents on its E2B executor, with a script in place of a model."""

from smolagents import ChatMessage, CodeAgent, Model

STEPS = iter(
    ["import sympy\nfound = int(sympy.prime(10))\nprint(found)", "final_answer(found + 1)"]
)


class Scripted(Model):
    def generate(self, messages, **options):
        return ChatMessage(role="assistant", content=f"<code>\n{next(STEPS)}\n</code>")


with CodeAgent(tools=[], model=Scripted(), executor_type="e2b", max_steps=2) as agent:
    assert agent.run("What follows the tenth prime?") == 30
