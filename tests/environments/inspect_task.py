"""One task of Inspect in inspect-sandboxes' E2B provider, with a solver in place of a model."""

from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import solver
from inspect_ai.util import sandbox


@solver
def add_up():
    async def solve(state, generate):
        await sandbox().write_file("more", "4\n")
        await sandbox().exec(
            ["sh", "-c", "cat /numbers given more | awk '{s += $1} END {print s}' >sum"]
        )
        state.output.completion = await sandbox().read_file("sum")
        return state

    return solve


Path("numbers").write_text("100\n")
Path("Dockerfile").write_text("FROM e2bdev/base\nCOPY numbers /numbers\n")
sample = Sample(input="Add them up.", target="124", files={"given": "20\n"})
task = inspect_ai.Task([sample], solver=add_up(), scorer=includes(), sandbox=("e2b", "Dockerfile"))
(log,) = inspect_ai.eval(task, model="mockllm/model", display="none")
assert log.status == "success", log.error
assert log.results.scores[0].metrics["accuracy"].value == 1, log.samples
