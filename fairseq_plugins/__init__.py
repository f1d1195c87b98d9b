"""hiergen's fairseq models, tasks, criteria and optimisers. Importing this registers them.

`--user-dir fairseq_plugins` imports this file a second time, under its bare name, so it must
register nothing itself, and every import in the package must be absolute.
"""

import importlib

for _module in (
    "criteria",
    "encoder_only",
    "formal_tasks",
    "optimizers",
    "pretrained",
    "recurrent",
    "transformer",
    "translation",
    "tree_gru",
    "tree_task",
):
    importlib.import_module(f"hiergen.fairseq_plugins.{_module}")
