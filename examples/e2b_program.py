"""An ordinary E2B program. To run it on Bulkhead: source DIR/env; python e2b_program.py"""

from e2b import Sandbox

with Sandbox.create(timeout=120) as sandbox:
    sandbox.files.write("poem.txt", "red fish blue fish old fish")
    result = sandbox.commands.run("tr ' ' '\\n' < poem.txt | sort | uniq -c | sort -rn | head -2")
    for line in result.stdout.splitlines():
        print(line.strip())

    sandbox.pause()
    resumed = Sandbox.connect(sandbox.sandbox_id)
    print("after a pause:", resumed.files.read("poem.txt"))
