"""McCoy, Frank and Linzen (2020), Does Syntax Need to Grow on Trees?

hiergen has their architectures and not their recipe (SGD at 0.001, in batches of 5), so their medians,
of 100 runs each, stand beside ours as another recipe's and are held to no claim.
"""

from collections.abc import Collection

from hiergen.options.fields import Values
from hiergen.papers.paper import Paper
from hiergen.preprocess.dataset import Manifest


def recipe(model_flags: Collection[str], data: Manifest) -> Values:
    """Return no flags, since hiergen does not have this paper's recipe."""
    return {}


PAPER = Paper(
    name="McCoy et al. (2020)",
    module=__file__,
    setups=[],
    recipe=recipe,
    claims=[],
    recipe_name="",
)
