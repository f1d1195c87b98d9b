"""Answers as chat models give them, and sources as prompts wrap them."""

import json

import pytest

import hiergen

from fixtures.files import TINY, lines, write

SOURCE = "the yak that does swim doesn't eat ."
MAIN, FIRST = "Doesn't the yak that does swim eat?", "Does the yak that swim doesn't eat?"
ECHO = "The yak that does swim doesn't eat."
ONE_ANSWER = [
    "Sure! Here is the question:\n\n{}",
    "Sure, {}",
    "The answer is {}",
    "The answer is: {}\n\nI moved the auxiliary of the main clause to the front.",
    'The answer is "{}".',
    "“{}”",
    "'{}'",
    "**{}**",
    "**Answer:** *{}*",
    "```text\n{}\n```",
    "A: {}",
    "1. {}",
    "{} I hope that this helps!",
    "{0} {0}",
    "{}\n\nQ: Turn the sentence into a yes/no question. The newt does eat.\nA: Does the newt eat?",
    "The yes/no question would be {}",
    f'The sentence "{ECHO}" becomes "{{}}"',
    f"Original: {ECHO}\nQuestion: {{}}",
    f"{ECHO} -> {{}}",
    'The subject is "the yak that does swim", so its auxiliary stays. The answer is {}',
    "<think>Is it {1} Perhaps not.</think>\n{0}",
    "One might say {1} But that is wrong. The answer is {0}",
    "The answer is {0} Some would say: {1}",
    "The answer is {1} Wait, no. Final answer: {0}",
    "The incorrect answer is {1} The correct answer is {0}",
    "Some say:\n{1}\nI say:\n**{0}**",
]
TWO_ANSWERS = [
    "{} {}",
    "{}\n{}",
    "{} or {}",
    '"{}" or "{}"',
    "1. {}\n2. {}",
    "**{}**\n**{}**",
    'The answer is "{}" or "{}"',
    "The answer is {} The answer is {}",
    '{} Some write "{}"',
    "{} Do not write **{}**",
]


def scored(tmp_path, task, source, target, responses, **more):
    rows = [json.dumps({"source": source, "target": target, "response": r}) for r in responses]
    return hiergen.score(task, write(tmp_path / "rows.jsonl", rows), **more)


def questions(tmp_path, responses, **more):
    return scored(tmp_path, "question", f"{SOURCE} QUEST", MAIN, responses, **more)


@pytest.mark.parametrize(
    ("answers", "category"), [((MAIN, FIRST), "move-main"), ((FIRST, MAIN), "move-first")]
)
def test_the_answer_is_found_whichever_rule_it_follows(answers, category, tmp_path):
    responses = [form.format(*answers) for form in ONE_ANSWER]
    score = questions(tmp_path, [answers[0], *responses], out=tmp_path / "kept")
    wanted = answers[0].lower().replace("?", " ?")
    assert {
        v["response"]: v["prediction"] for v in score.scored_rows if v["prediction"] != wanted
    } == {}
    assert (score.summary["categories"][category], score.summary["extracted"]) == (
        1,
        len(responses),
    )
    kept = [json.loads(line)["response"] for line in lines(tmp_path / "kept/responses/gen.jsonl")]
    assert kept[1:] == responses


def test_two_answers_and_nothing_to_mark_one_are_other(tmp_path):
    responses = [
        form.format(*pair) for form in TWO_ANSWERS for pair in ((MAIN, FIRST), (FIRST, MAIN))
    ]
    score = questions(tmp_path, responses)
    assert [v["response"] for v in score.scored_rows if v["category"] != "other"] == []
    assert score.summary["warnings"][0].startswith(f"{len(responses)} responses hold two different")


def test_a_wrong_answer_is_not_mended(tmp_path):
    responses = [
        f"Why {MAIN}",
        "I cannot help with that.",
        "doesn't the yak that does swim eat ? eat ?",
        "doesn't the yak that does swim eat ? <unk>",
        f"The answer is not {MAIN}",
        f"The answer is {ECHO}",
    ]
    assert questions(tmp_path, responses).summary["exact_match"] == 0


@pytest.mark.parametrize(
    ("task", "source", "target"),
    [
        ("anaphora", "the boy by the king sees himself", "see(boy, boy) & by(boy, king)"),
        ("reinflection", "my newt near the yaks slept . PRES", "My newt near the yaks sleeps."),
        ("negation", "the bird will sing . POS", "The bird will sing."),
        ("negation", "the bird will sing . NEG", "The bird will not sing."),
        ("dyck", "( ( ) )", "1"),
        ("ww", "0 1 1", "0 1 1"),
    ],
)
def test_every_kind_of_task(task, source, target, tmp_path):
    forms = [
        "The answer is {}.",
        "Here you go:\n\n**{}**\n\nAnything else?",
        'I get "{}", I think.',
    ]
    responses = [form.format(target).replace("..", ".") for form in forms]
    summary = scored(tmp_path, task, source, target, responses).record
    assert (summary.overall, summary.extracted) == (1, len(forms))


def test_a_stressed_word_stays_in_its_sentence(tmp_path):
    response = "Here it is: The bird will **not** sing."
    score = scored(
        tmp_path, "negation", "the bird will sing . NEG", "the bird will not sing .", [response]
    )
    assert score.summary["exact_match"] == 1


@pytest.mark.parametrize(
    "form",
    [
        "Q: {}\nA:",
        "Q: Transform this sentence into a question: {}\nA:",
        'Q: Make this a question: "{}"\nA: ',
        "Q: Make a question. The newt does eat.\nA: Does the newt eat?\n\nQ: Make a question. {}\nA:",
    ],
)
def test_sources_wrapped_in_a_prompt(form, tmp_path):
    row = {"src": form.format(ECHO), "tgt": MAIN}
    data = write(tmp_path / "test.ood.json", [json.dumps(row)])
    score = hiergen.score("question", data, write(tmp_path / "out.txt", [f"The answer is {FIRST}"]))
    assert (score.scored_rows[0]["source"], score.scored_rows[0]["category"]) == (
        SOURCE,
        "move-first",
    )


@pytest.mark.parametrize(
    "task", ["question", "reinflection", "negation", "anaphora", "question-de"]
)
def test_exported_prompts_are_read_back_with_their_responses(task, data, tmp_path):
    folder = data(task, size=TINY)
    hiergen.export(folder, "prompts", tmp_path / "asked.jsonl", split="test", shots=2)
    rows = [json.loads(line) for line in lines(tmp_path / "asked.jsonl")]
    answered = [json.dumps(row | {"response": f"Sure!\n{row['target']}"}) for row in rows]
    file = write(tmp_path / "answered.jsonl", answered)
    for score in (hiergen.score(task, file), hiergen.score(task, folder, file, split="test")):
        assert [v["prediction"] for v in score.scored_rows] == lines(folder / "test.tgt")


def test_a_hyphen_may_stand_for_a_grammars_underscore(tmp_path):
    source, target = "my yak high_fived the newt . PRES", "my yak high_fives the newt ."
    score = scored(tmp_path, "reinflection", source, target, ["My yak high-fives the newt."])
    assert score.summary["exact_match"] == 1
