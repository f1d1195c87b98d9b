"""hiergen's fairseq models, tasks, criteria and optimisers. Importing this registers them.

`--user-dir fairseq_plugins` imports this file a second time, under its bare name, so it must
register nothing itself, and every import in the package must be absolute.
"""

import importlib
import pkgutil

from hiergen.fairseq_plugins.architectures.network import architecture

__all__ = ["architecture"]

for _module in pkgutil.walk_packages(__path__, "hiergen.fairseq_plugins."):
    importlib.import_module(_module.name)
