"""McCoy, Frank and Linzen (2020), Does Syntax Need to Grow on Trees?

hiergen has their architectures and not their recipe (SGD at 0.001, in batches of 5), so their medians,
of 100 runs each, stand beside ours as another recipe's and are held to no claim.
"""

from hiergen.papers.paper import Paper

PAPER = Paper(
    "McCoy et al. (2020)",
    __file__,
    setups=[],
    recipe=lambda *_: {},
    claims=[],
    data={"reinflection": {"variant": "mccoy"}},
    recipe_name="",
)
