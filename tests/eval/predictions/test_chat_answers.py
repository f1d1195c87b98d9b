"""Answers as chat models give them, and sources as prompts wrap them."""

import json
import time
from random import Random

import pytest

import hiergen

from fixtures import oracles
from fixtures.files import ROOT, TINY, lines, write

FAULTS = ROOT / "tests/faults"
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
    "* {}",
    "({})",
    "<output>{}</output>",
    f"| {ECHO} | {{}} |",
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
    "The answer is {1} Wait, no. Final answer: {0}",
    "The incorrect answer is {1} The correct answer is {0}",
    "{1}\n\nHmm, that is wrong.\n\n**Final Answer**\n\\[\\boxed{{\\text{{{0}}}}}\\]",
    '{}\n\nThe main auxiliary, "doesn\'t", moves to the front.',
    "{} 😊<|im_end|>",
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
    "The answer is {} Some would say: {}",
    "Some say:\n{}\nI say:\n**{}**",
    "{}\nI would go with {}",
    "{}\n### A common slip\nAnswer: {}",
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
    assert score.summary["unclear"] == len(responses)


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
    assert (summary.accuracy or summary.exact_match, summary.extracted) == (1, len(forms))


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


def categories(score):
    return [row["category"] for row in score.scored_rows]


@pytest.mark.parametrize(
    "names",
    [
        "formal.jsonl",
        "thought-other-marks.jsonl",
        "thought-glued.jsonl",
        "no-apostrophe.tsv",
        "pieces.tsv pieces.out",
        "multi-line.csv",
        "half-emoji.jsonl",
    ],
)
def test_a_right_answer_in_any_dress_is_move_main(names, tmp_path):
    files = [FAULTS / name for name in names.split()]
    summary = hiergen.score("question", *files, out=tmp_path / "kept").summary
    assert (summary["categories"]["move-main"], summary["exact_match"]) == (1, 1)
    assert (summary["unclear"], summary["warnings"]) == (0, [])


def test_chat_styles_give_the_rule_that_was_meant_or_are_unclear():
    meant = [json.loads(line)["meant"] for line in lines(FAULTS / "chat-styles.jsonl")]
    score = hiergen.score("question", FAULTS / "chat-styles.jsonl")
    with_two_answers = range(4, 10)
    expected = ["other" if row in with_two_answers else rule for row, rule in enumerate(meant)]
    assert (categories(score), score.summary["unclear"]) == (expected, 6)


def test_a_refusal_follows_no_rule(tmp_path):
    score = hiergen.score("question", FAULTS / "non-answers.jsonl")
    assert (categories(score), score.summary["unclear"]) == (["other", "other"], 0)
    refusals = [
        "Doesn't do that.",
        "Does that help?",
        f"Doesn't matter, {ECHO}",
        "Does this mean you want the yak that does swim doesn't eat as a question?",
        "Doesn't make sense to me.\nDoes it to you?",
    ]
    assert set(categories(questions(tmp_path, refusals))) == {"other"}


def test_a_formula_is_never_cut_until_it_is_right(tmp_path):
    assert hiergen.score("anaphora", FAULTS / "formula-cut.tsv").summary["exact_match"] == 0
    forms = ["exists x. {}", "∀x: {}", "run(kate) -> {}", "{} → run(kate)", "¬{}", "not {}", "!{}"]
    forms += ["{} or run(kate)", "{}\n& run(kate)", "run(kate) &\n{}", "{} . run(kate)"]
    formulas = [form.format("see(kate, kate)") for form in forms]
    responses = [*formulas, *(f"The answer is {formula}." for formula in formulas)]
    score = scored(tmp_path, "anaphora", "Kate sees herself", "see ( kate , kate )", responses)
    assert [verdict["response"] for verdict in score.scored_rows if verdict["correct"]] == []


THOUGHTS = [
    ("<think>", "</think>"),
    ("<thinking>\n", "\n</thinking>\n\n"),
    ("", "</think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ("analysis", "assistantfinal"),
]


@pytest.mark.parametrize(("start", "end"), THOUGHTS)
def test_reasoning_is_never_the_answer_even_if_it_is_cut_off(start, end, tmp_path):
    thought = f"{start}The answer is {FIRST}"
    score = questions(tmp_path, [f"{thought}{end}{MAIN}", f"{thought}{end}", thought])
    assert categories(score) == ["move-main", "other", "other"]
    assert score.summary["warnings"][0].startswith("2 responses hold no answer")


REJECTIONS = [
    "{} No, that verb is embedded.",
    'You might think the answer is "{}", but that is wrong.',
    "The answer is not {}",
    'The answer is not "{}"',
    "Incorrect: {}",
    "### Wrong\nAnswer: {}",
    "The wrong answer is {}",
    "Moving the other word would give {}",
    "Never write {}",
    "Don't write:\n{}",
    "❌ {}",
    "~~{}~~",
    "*{}",
    "{} (ungrammatical)",
    "Final answer: {}\n\nWait, that isn't it.",
    "<think>The answer is {}</think>",
]
ENDORSEMENTS = [
    "{}",
    "**{}**",
    "Correct: {}",
    'Instead, we say "{}"',
    "I would go with {}",
    "The answer is {}",
    "<answer>{}</answer>",
    "The final answer is $\\boxed{{\\text{{{}}}}}$",
]
FILLERS = ["Sure!", "Let me see.", "Here you go:", "I hope that this helps."]
RIVAL_ANSWERS = [
    ("question", f"{SOURCE} QUEST", MAIN, FIRST),
    (
        "negation",
        "since he can swim the bird will sing . NEG",
        "Since he can swim the bird will not sing.",
        "Since he can not swim the bird will sing.",
    ),
    (
        "reinflection",
        "my newt near the yaks slept . PRES",
        "My newt near the yaks sleeps.",
        "My newt near the yaks sleep.",
    ),
    (
        "passive",
        "my yak near the newts amused her quail . PASSIVE",
        "Her quail was amused by my yak near the newts.",
        "The newts were amused by my yak.",
    ),
    (
        "anaphora",
        "the boy by the king sees himself",
        "see(boy, boy) & by(boy, king)",
        "see(boy, king) & by(boy, king)",
    ),
]


def wrapping(rng, meant, rejected):
    """A response that rejects one answer, and mostly gives the other, before or after that."""
    parts = [rng.choice(REJECTIONS).format(rejected), *rng.sample(FILLERS, rng.randrange(3))]
    if rng.random() < 0.8:
        parts.append(rng.choice(ENDORSEMENTS).format(meant))
    rng.shuffle(parts)
    return rng.choice(["\n", "\n\n", " "]).join(parts)


@pytest.mark.parametrize(("task", "source", "target", "rival"), RIVAL_ANSWERS)
def test_no_wrapping_of_two_answers_flips_a_verdict(task, source, target, rival, tmp_path):
    rng = Random(1)
    for answers in ((target, rival), (rival, target)):
        meant, rejected = categories(scored(tmp_path, task, source, target, answers))
        assert len({meant, rejected, "other"}) == 3
        responses = [wrapping(rng, *answers) for _ in range(1_000)]
        score = scored(tmp_path, task, source, target, responses)
        assert [v["response"] for v in score.scored_rows if v["category"] == rejected] == []
        assert meant in categories(score)


@pytest.mark.parametrize(
    ("source", "response", "category"),
    [
        (SOURCE, "Does the yak that does swim not eat?", "move-main"),
        (SOURCE, "Sure: **DOES THE YAK THAT DOES SWIM NOT EAT?**", "move-main"),
        (SOURCE, "Does the yak that swim does not eat?", "move-first"),
        (
            "the yak that doesn't swim does eat .",
            "Does the yak that not swim does eat?",
            "move-first",
        ),
        (
            "the yak that doesn't swim does eat .",
            "Does the yak that does not swim eat?",
            "move-main",
        ),
        (
            "the yaks that do swim don't eat .",
            "do the yaks that do swim not eat ?",
            "move-main",
        ),
    ],
)
def test_a_stranded_not_belongs_to_the_fronted_auxiliary(source, response, category, tmp_path):
    gold = " ".join(oracles.fronted(source.split(), -1))
    assert categories(scored(tmp_path, "question", f"{source} QUEST", gold, [response])) == [
        category
    ]


def test_a_gold_output_with_a_stranded_not_is_read_in_the_same_way(tmp_path):
    formal = "Does the yak that does swim not eat?"
    summary = scored(tmp_path, "question", f"{SOURCE} QUEST", formal, [formal, MAIN]).summary
    assert (summary["exact_match"], summary["warnings"]) == (1, [])


@pytest.mark.parametrize(
    "piece", ["\n", " ", ".", "*", "'a", "a", "<think>", "is ", "@@ ", f"{MAIN} "]
)
def test_time_grows_only_with_the_length_of_a_response(piece, tmp_path):
    def seconds(repeats):
        start = time.process_time()
        questions(tmp_path, [f"Sure!{piece * (repeats // len(piece))}x\n{MAIN}"])
        return time.process_time() - start

    assert seconds(100_000) < 30 * seconds(10_000) + 0.5
