"""No option passes in silence: it changes what is made, is declared not to, or is refused."""

from dataclasses import dataclass

import pytest

import hiergen
from hiergen import InputError
from hiergen.fairseq_plugins.architectures.catalog import DECLARED
from hiergen.fairseq_plugins.training.job import TrainingJob
from hiergen.grammars.language import ALONE
from hiergen.options.data import DataOptions
from hiergen.options.fields import Effect, option
from hiergen.options.training import TrainOptions
from hiergen.preprocess.dataset import Dataset

from fixtures.files import ROOT, TINY, lines, write

# A value other than the default, for every option. A new option fails here until it has one.
DATA = {
    "seed": 2,
    "size": "train=8,valid=1,test=1,gen=2",
    "grammar": ROOT / "grammars/natural/question-have.cfg",
    "ignore_undefined": True,
    "marker": "start",
    "punctuation": False,
    "trees": True,
    "binaries": False,
    "variant": "have",
    "dose": 3,
    "mix": "transformed/object-rc=0.9",
    "with": ROOT / "tests/stored/5c83510/runs/even/data",
    "max_depth": 2,
    "controlled": False,
    "setup": "transduce",
    "negatives": "near",
    "range": "2-3",
    "gen_ranges": "9",
    "shares": "1,1,1",
    "valid_sizes": "2",
    "test_sizes": "2",
    "kinds": 3,
    "depth": 9,
    "option": {"kinds": 1},
}
TRAINING = {
    "seed": 2,
    "recipe": "paper",
    "lr": 0.123,
    "weight_decay": 0.123,
    "batch_size": 7,
    "max_updates": 7,
    "validate_every": 7,
    "early_stopping": False,
    "curve_every": 7,
    "curve_rows": 7,
    "keep_every": 7,
    "init_from": ROOT / "tests/stored/5c83510/runs/lm",
    "label": "mine",
    "layers": 7,
    "heads": 2,
    "width": 24,
    "ffn_width": 24,
    "dropout": 0.25,
    "positions": "alibi",
    "objective": "prefix-lm",
    "teacher_forcing": 0.25,
    "pretrained": "another/model",
    "fairseq_args": "--clip-norm 7",
    "user_dir": None,
    "precision": "bf16",
    "device": "cpu",
    "threads": 2,
}
SENTENCES = {"size": "train=200,valid=5,test=5,gen=20"}
TASKS = {
    "question": SENTENCES,  # with markers and punctuation
    "anaphora": SENTENCES,  # with neither
    "anbn": {"range": "2-8", "gen_ranges": "10", "valid_sizes": "3", "test_sizes": "4"},  # listed
    "ww": {"range": "1-4", "gen_ranges": "5"},  # with negatives
    "dyck": {"range": "1-2", "gen_ranges": "4"},  # sampled, with options of its own
}


def test_every_option_has_a_value_to_try():
    assert (DATA.keys(), TRAINING.keys()) == (
        DataOptions.declared().keys(),
        TrainOptions.declared().keys(),
    )


def outcome(make, name, value, usual):
    try:
        return "changed" if make(**{name: value}) != usual else "silent"
    except InputError:
        return "refused"


@pytest.mark.parametrize("task", TASKS)
def test_each_data_option_changes_the_rows_is_declared_not_to_or_is_refused(task, tmp_path):
    def made(**options):
        options = {"binaries": False} | TASKS[task] | options
        return hiergen.generate(
            task, tmp_path / "d", overwrite=True, **options
        ).provenance.data.text

    usual = made()
    found = {name: outcome(made, name, value, usual) for name, value in DATA.items()}
    inert = {
        name for name, declared in DataOptions.declared().items() if declared.effect is Effect.NONE
    }
    assert {name for name in found if found[name] == "silent"} <= inert
    assert all(found[name] != "changed" for name in inert)
    assert {"changed", "refused"} <= set(found.values())


MODELS = [
    (name, setup) for name, arch in DECLARED.items() for setup in arch.tasks if setup != ALONE
]
MODELS += [("lstm", "sentences"), ("transformer", "transduce")]


@pytest.mark.parametrize(("arch", "setup"), MODELS)
def test_each_training_option_changes_the_provenance_is_declared_not_to_or_is_refused(
    arch, setup, data, tmp_path
):
    folder = data("question", size=TINY) if setup == "sentences" else data("anbn", setup=setup)
    task = (dataset := Dataset.open(folder)).task()

    def made(**options):
        return TrainingJob.of(arch, TrainOptions.of(options), dataset, task).provenance.run_name

    values = TRAINING | {"user_dir": tmp_path}
    values["objective"] = "lm" if arch.endswith("prefix_lm") else values["objective"]
    usual = made()
    found = {name: outcome(made, name, value, usual) for name, value in values.items()}
    inert = {
        name for name, declared in TrainOptions.declared().items() if declared.effect is Effect.NONE
    }
    assert {name for name in found if found[name] == "silent"} == inert
    assert (found["lr"], found["weight_decay"], found["curve_rows"]) == (
        "changed",
        "changed",
        "refused",
    )
    assert (found["width"] == "changed") == (arch in DECLARED and arch != "hg_pretrained")


def test_one_field_makes_the_flag_the_keyword_the_message_and_the_provenance():
    import typer

    from hiergen.cli.options import takes
    from hiergen.cli.registration import add_command

    @dataclass(frozen=True, kw_only=True)
    class More(TrainOptions):
        clipping: float | None = option(None, "Clip.", "training", fairseq="clip_norm", gt=0)

    app = typer.Typer()
    add_command(app, "train", takes(More, "training")(lambda **options: None))
    assert ["--clipping"] in [flag.opts for flag in typer.main.get_command(app).params]
    assert More.of({"clipping": 2}).for_provenance() == {"clipping": 2}
    with pytest.raises(InputError, match="clipping = 0: should be greater than 0"):
        More.of({"clipping": 0})


@pytest.fixture
def files(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(
        tmp_path / "q.tsv", ["the yak does swim . QUEST\tdoes the yak swim ?\tdoes the yak swim ?"]
    )
    for side in ("src", "tgt"):
        write(tmp_path / f"a.{side}", lines(data("anbn") / f"train.{side}"))
    (tmp_path / "stored").symlink_to(ROOT / "tests/stored/5c83510")


@pytest.mark.parametrize(
    ("call", "flag"),
    [
        (lambda: hiergen.generate("anbn", "d", marker="start"), "--marker"),
        (lambda: hiergen.generate("anbn", "d", seed=2), "--seed"),
        (
            lambda: hiergen.generate("anbn", "d", shares="1,1,1", valid_sizes="3", test_sizes="4"),
            "--shares",
        ),
        (lambda: hiergen.generate("anaphora", "d", size=TINY, marker="decoder"), "--marker"),
        (lambda: hiergen.score("question", "q.tsv", dose=5), "--dose"),
        (lambda: hiergen.show("question", dose=5), "--dose"),
        (
            lambda: hiergen.show("question", variant="have", grammar="stored/question.cfg"),
            "--variant",
        ),
        (lambda: hiergen.audit("question", test="q.tsv", size="test=1"), "--size"),
        (lambda: hiergen.audit("question", test="q.tsv", task="stored/stress.py"), "--task"),
        (lambda: hiergen.import_data("anbn", "d", train="a.src", range="2-9"), "--range"),
        (lambda: hiergen.import_data("anbn", "d", mixed="a.src", test_sizes="3"), "--test-sizes"),
        (
            lambda: hiergen.predict("stored/runs/lm", ["my yak does swim"], task="question"),
            "--task",
        ),
        (
            lambda: hiergen.run("anbn", "hg_encoder_lstm", "r", max_updates=1, curve_rows=5),
            "--curve-rows",
        ),
        (
            lambda: hiergen.run(
                "anbn", "hg_encoder_lstm", "r", max_updates=1, task="stored/even.py"
            ),
            "--task",
        ),
    ],
)
def test_an_option_that_does_not_fit_is_refused_by_name(call, flag, files, tmp_path):
    with pytest.raises(InputError, match=f"^{flag} "):
        call()
    assert not (tmp_path / "d").exists() and not (tmp_path / "r").exists()


def test_attention_refuses_a_task_that_it_has_no_use_for(files, cli):
    words = "attention", "stored/runs/transformer", "my yak does swim", "--out", "a.csv"
    assert "--task is for" in cli(*words, "--task", "stored/stress.py", code=2).err


def test_in_a_sweep_an_option_applies_to_what_it_fits_and_must_fit_something(tmp_path):
    def planned(tasks, archs):
        text = f"tasks = {tasks}\narchs = {archs}\nseeds = [1]\n"
        text += 'positions = ["alibi", "rotary"]\npunctuation = false'
        frame = hiergen.sweep(write(tmp_path / "e.toml", text), dry_run=True)
        return frame[["task", "arch", "positions", "punctuation"]].to_numpy().tolist()

    assert planned(["question", "anaphora"], ["hg_transformer", "hg_gru"]) == [
        ["question", "hg_transformer", "alibi", "false"],
        ["question", "hg_transformer", "rotary", "false"],
        ["question", "hg_gru", "", "false"],
        ["anaphora", "hg_transformer", "alibi", ""],
        ["anaphora", "hg_transformer", "rotary", ""],
        ["anaphora", "hg_gru", "", ""],
    ]
    with pytest.raises(InputError, match=r"e\.toml:5: --no-punctuation finds no final"):
        planned(["anaphora"], ["hg_transformer"])


def test_a_variant_that_changes_more_than_the_grammar_goes_with_another_grammar(caplog):
    grammar = ROOT / "grammars/natural/reinflection.cfg"
    assert (
        hiergen.show("reinflection", variant="mccoy", grammar=grammar)["holdout"]
        == "some rival disagrees"
    )
    assert not caplog.text


def test_teacher_forcing_and_weight_decay_are_axes_that_change_the_model(sweep, data):
    frame = sweep(
        f'tasks = ["{data("question", size=TINY)}"]\narchs = ["hg_gru"]\nseeds = [1]\nwidth = 8\n'
        "max_updates = 4\nteacher-forcing = [0.0, 1.0]\nweight_decay = [0.0, 9.0]"
    )
    assert len(set(frame.valid_loss)) == len(frame) == 4


def test_dataset_folders_of_a_users_task_are_swept_once_its_module_is_named(sweep, tmp_path):
    module = hiergen.new_task("mine", tmp_path)
    for dose in (0, 5):
        hiergen.generate(module, tmp_path / f"d{dose}", size=TINY, dose=dose)
    text = 'tasks = ["d0", "d5"]\narchs = ["hg_gru"]\nseeds = [1]\nwidth = 8\nmax_updates = 2\n'
    with pytest.raises(InputError, match=r'task = "PATH/mine.py"'):
        sweep(text)
    frame = sweep(text + 'task = "mine.py"')
    assert (list(frame.status), list(frame.data)) == (["done", "done"], ["d0", "d5"])


def test_a_papers_recipe_takes_a_stock_architecture(tmp_path):
    small = "--encoder-embed-dim 8 --decoder-embed-dim 8 --decoder-out-embed-dim 8"
    options = {"range": "1-7", "gen_ranges": "8", "max_updates": 2, "fairseq_args": small}
    result = hiergen.run("wwr", "lstm", tmp_path, setup="transduce", recipe="paper", **options)
    assert (result["status"], "--weight-decay 0.01" in result["command"]) == ("done", True)


@pytest.mark.parametrize(
    ("arch", "options", "message"),
    [
        ("hg_encoder_transformer", {"gen_ranges": "600-601"}, "1,202 tokens.* stop at 1,024"),
        (
            "hg_transformer_lm",
            {"gen_ranges": "512", "setup": "transduce"},
            "512 tokens.* stop at 511",
        ),
        ("hg_encoder_transformer", {"heads": 3}, "does not divide into 3 heads"),
    ],
)
def test_a_model_that_could_not_take_the_data_is_refused_before_anything_is_written(
    arch, options, message, tmp_path
):
    with pytest.raises(InputError, match=message):
        hiergen.run("anbn", arch, tmp_path / "run", positions="learned", **options)
    assert not (tmp_path / "run").exists()


def test_learned_positions_reach_their_limit(tmp_path):
    options = {"gen_ranges": "512", "positions": "learned", "max_updates": 1}
    assert (
        hiergen.run("anbn", "hg_encoder_transformer", tmp_path, **options)["splits"]["gen-512"]["n"]
        == 1
    )
