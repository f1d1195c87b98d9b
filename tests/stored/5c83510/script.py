"""A user's program against the public API and flags. It prints what it saw, as JSON."""

import json
import subprocess
import sys
from pathlib import Path

import hiergen
import hiergen.grammars

SIZE = {"train": 300, "valid": 10, "test": 10, "gen": 10}


def command(line):
    words = [sys.executable, "-m", "hiergen", *line.split(), "--json"]
    return json.loads(subprocess.run(words, capture_output=True, check=True).stdout)


def rows_of_each_task():
    for name in hiergen.tasks()["name"]:
        if isinstance(hiergen.load_task(name), hiergen.Task):
            options = {"size": SIZE, "seed": 2, "dose": 3}
        else:
            sizes = {"range": "1-4", "gen_ranges": "5", "shares": "2,1,1"}
            options = {"setup": "classify", "negatives": "near", **sizes}
        yield name, hiergen.generate(name, f"new/{name}", binaries=False, **options).record["files"]


def main():
    seen = {"rows": dict(rows_of_each_task())}
    seen["names"] = dict.fromkeys([*hiergen.__all__, *hiergen.grammars.__all__])
    data = hiergen.generate("stress.py", "new/stress", size=SIZE, variant="shallow", trees=True)
    seen["dataset"] = {"splits": data.splits, "record": data.record, "signature": data.signature}
    seen["audit"] = hiergen.audit(data.folder, task="stress.py")
    seen["audit of files"] = hiergen.audit("anaphora", mixed="new/anaphora/train.src")
    seen["import"] = hiergen.import_data("ww", "new/mixed", mixed="new/ww/train.src").record
    score = hiergen.score("stress.py", "runs/tree/data", "runs/tree/predictions/gen.txt")
    seen["score"] = {"summary": score.summary, "rows": score.rows.to_dict("list")}
    seen["show"] = hiergen.show(hiergen.load_task("dyck"), kinds=3)
    seen["new_task"] = hiergen.new_task("more", "new").name
    seen["categories"] = hiergen.load_task("new/more.py").categories
    result = hiergen.run("new/mixed", "hg_encoder_lstm", "new/run", max_updates=2, threads=1)
    seen["run"] = {key: result[key] for key in ("task", "arch", "seed", "status", "options")}
    seen["keys of run"] = dict.fromkeys([*result, *result["splits"]["test"]])
    seen["predict"] = hiergen.predict(
        "runs/tree", ["my cook will help the judge"], task="stress.py"
    )
    seen["attention"] = list(hiergen.attention("runs/transformer", "the yak does swim"))
    seen["planned"] = hiergen.sweep("experiment.toml", dry_run=True).to_dict("list")
    seen["columns"] = dict.fromkeys(hiergen.sweep("experiment.toml", "sweep", jobs=1))
    seen["report"] = hiergen.report("sweep", out=Path("new/report")).name
    seen["--score"] = command(
        "score question --data data/dosed --split gen --pred runs/lm/predictions/gen.txt"
    )
    seen["--generate"] = command(
        "generate anbn --range 2-12 --gen-ranges 13 --shares 2,1,1 --no-binaries --out new/cli"
    )
    seen["--show"] = command("show question --variant have")
    for shown in (seen["show"], seen["--show"]):
        shown["grammar"] = Path(shown["grammar"]).name
    try:
        hiergen.load_task("no such task")
    except hiergen.InputError as error:
        seen["error"] = isinstance(error, ValueError)
    print(json.dumps(seen, indent=1, default=str))


if __name__ == "__main__":
    main()
