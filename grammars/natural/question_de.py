"""German polar questions: front the main auxiliary, or the first?

"der Esel , der gelacht hat , kann lesen ." -> "kann der Esel , der gelacht hat , lesen ?"
"""

from dataclasses import replace

from hiergen.grammars import Task, load_task

english = load_task("question")
assert isinstance(english, Task)

TASK = replace(english, grammar="question-de.fcfg", other_grammars=[], variants={})
