"""Each of fairseq's flags is honoured, or refused, or said to have no effect."""

import re
import shutil
from argparse import Namespace

import hydra
import pytest
import sacrebleu
import torch
from fairseq import options, tasks
from fairseq.checkpoint_utils import load_checkpoint_to_cpu
from fairseq.dataclass.configs import GenerationConfig
from fairseq.optim.amp_optimizer import AMPOptimizer
from fairseq.token_generation_constraints import pack_constraints
from fairseq.trainer import Trainer
from torch.optim import SGD, Adam

import hiergen
from hiergen import InputError
from hiergen.fairseq_plugins.architectures.user_dir import import_user_dir
from hiergen.fairseq_plugins.objectives.supervised import Supervised
from hiergen.fairseq_plugins.training import trainer
from hiergen.fairseq_plugins.training.optimizers import FusedAdamW, FusedSGD

from fixtures.fairseq_commands import QUICK, generate, hypotheses, train
from fixtures.files import TINY, lines
from fixtures.models import batch, build

OURS = "--task hg_translation --criterion hg_cross_entropy --width 16"
GRU = f"{OURS} --arch hg_gru"


@pytest.fixture
def folder(data):
    return data("question", size=TINY)


@pytest.fixture
def trained(folder, tmp_path):
    """trained(flags, name) is the last checkpoint's content; the same name resumes."""

    def call(flags, name="run"):
        (tmp_path / name).mkdir(exist_ok=True)
        return load_checkpoint_to_cpu(str(train(folder, tmp_path / name, flags)))

    return call


def logged(file, name):
    return [float(x) for x in re.findall(rf"valid on .*\| {name} (\S+)", file.read_text())]


def set_up(folder, flags):
    config = trainer.parse([str(folder / "bin"), *f"{QUICK} {flags}".split()])
    task = tasks.setup_task(config.task)
    torch.manual_seed(0)
    return config, task, task.build_model(config.model)


def ready_to_step(folder, flags):
    config, task, model = set_up(folder, flags)
    task.load_dataset("valid")
    return Trainer(config, task, model, task.build_criterion(config.criterion))


def ready_to_generate(task, model, **settings):
    asked = GenerationConfig(**{"beam": 1, "max_len_b": 6} | settings)
    model.prepare_for_inference_(Namespace(generation=asked))
    return task.build_generator([model], asked)


@pytest.fixture
def history(monkeypatch):
    """The weights after each update."""
    seen, step = [], Supervised.optimizer_step

    def watched(self, optimizer, model, update_num):
        step(self, optimizer, model, update_num)
        seen.append({name: w.detach().double() for name, w in model.named_parameters()})

    monkeypatch.setattr(Supervised, "optimizer_step", watched)
    return seen


def assert_holds(weights, expected):
    held = {name: weights[name].double() for name in expected}
    torch.testing.assert_close(held, expected, atol=1e-6, rtol=0)


# Averages


def test_checkpoints_hold_the_average_that_was_validated(trained, history, tmp_path):
    def average(updates):  # in closed form: every fifth update has a share, which then decays
        kept = {u: min(0.6, u / (u + 9)) ** 5 for u in range(10, updates + 1, 5)} | {5: 0.0}
        shares = {
            u: (1 - kept[u]) * torch.tensor([kept[v] for v in kept if v > u]).prod() for u in kept
        }
        return {k: sum(s * history[u - 1][k] for u, s in shares.items()) for k in history[0]}

    flags = "--average-weights 0.6 --save-interval-updates 17 --valid-subset valid,valid"
    last = trained(f"{GRU} --max-update 23 --no-epoch-checkpoints {flags}")
    assert_holds(last["model"], average(23))
    assert_holds(load_checkpoint_to_cpu(f"{tmp_path}/run/checkpoint_1_17.pt")["model"], average(17))
    losses = logged(tmp_path / "run/log", "loss")
    assert losses[::2] == losses[1::2]


def test_best_checkpoint_of_an_unfinished_run_is_averaged_and_resumes_exactly(
    trained, folder, tmp_path, monkeypatch
):
    flags = f"{GRU} --average-weights 0.9 --save-interval-updates 12 --max-update 15"
    whole = trained(flags, "whole")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):

        def interrupt(self, optimizer, model, update_num, step=Supervised.optimizer_step):
            if update_num == 13:
                raise KeyboardInterrupt
            step(self, optimizer, model, update_num)

        patch.setattr(Supervised, "optimizer_step", interrupt)
        trained(flags)
    assert_has_its_loss(folder, tmp_path / "run/checkpoint_best.pt")
    torch.testing.assert_close(trained(flags)["model"], whole["model"], atol=0, rtol=0)


def assert_has_its_loss(folder, checkpoint):
    state, (task, model) = load_checkpoint_to_cpu(str(checkpoint)), build(folder, "hg_gru")
    model.load_state_dict(state["model"])
    sample = batch(task, range(10))
    logits = model(**sample["net_input"])[0]
    loss = torch.nn.functional.cross_entropy(logits.mT, sample["target"], ignore_index=task.pad)
    assert loss.item() == pytest.approx(state["extra_state"]["val_loss"], abs=1e-5)


def test_going_back_to_earlier_weights_leaves_the_best_checkpoint_true(trained, folder, tmp_path):
    trained(f"{GRU} --stop-patience 1 --stop-delta 9 --save-interval-updates 2 --max-update 9")
    assert_has_its_loss(folder, tmp_path / "run/checkpoint_best.pt")


@pytest.mark.parametrize(
    "ending", ["--stop-patience 1", "--stop-patience 9 --stop-settled", "--stop-patience 9"]
)
def test_a_finished_training_that_goes_on_without_gain_keeps_its_weights(
    ending, trained, folder, tmp_path
):
    flags = f"{GRU} {ending} --stop-delta 9 --save-interval-updates 2"
    first, again = trained(f"{flags} --max-update 6"), trained(f"{flags} --max-update 10")
    torch.testing.assert_close(again["model"], first["model"], atol=0, rtol=0)
    for name in ("best", "last"):
        assert_has_its_loss(folder, tmp_path / f"run/checkpoint_{name}.pt")


def test_store_ema_averages_each_weight_once_even_if_it_is_tied(trained, history):
    flags = f"{OURS} --arch hg_transformer_lm --layers 1 --store-ema --ema-decay 0.5"
    trained(flags)
    expected = {k: history[0][k] / 4 + history[1][k] / 4 + history[2][k] / 2 for k in history[0]}
    state = trained(f"{flags} --max-update 4")
    assert_holds(
        state["extra_state"]["ema"], {k: (w + history[3][k]) / 2 for k, w in expected.items()}
    )
    assert state["extra_state"]["ema"]["stamp"].equal(state["model"]["stamp"])


# Precision


@pytest.mark.parametrize(
    "flags",
    [
        "--arch hg_gru_additive --memory-efficient-fp16 --mixed-bf16",
        "--arch hg_lstm --plain --fp16",
        "--arch hg_transformer_lm --positions alibi --dropout 0 --memory-efficient-fp16",
    ],
)
def test_fp16_follows_fp32(flags, folder):
    losses = []
    for given in (flags, re.sub(r"--\S*(fp|bf)16", "", flags)):
        stepper = ready_to_step(folder, f"{OURS} --optimizer hg_adamw --fp16-init-scale 4 {given}")
        losses.append([stepper.train_step([batch(stepper.task)])["loss"] for _ in range(4)])
    assert losses[0] == pytest.approx(losses[1], abs=0.01)
    assert losses[0][-1] < losses[0][0] - 0.03


def test_memory_efficient_fp16_outlives_an_overflow_and_resumes(trained, tmp_path):
    flags = f"{GRU} --optimizer hg_adamw --memory-efficient-fp16 --average-weights 0.9"
    trained(f"{flags} --fp16-init-scale 65536 --max-update 6")
    assert "overflow detected" in (tmp_path / "run/log").read_text()
    state = trained(f"{flags} --max-update 11")
    assert all(weight.isfinite().all() for weight in state["model"].values())
    assert state["last_optimizer_state"]["state"][0]["step"] == 11


@pytest.mark.filterwarnings("ignore:.*GradScaler")
@pytest.mark.parametrize(("fused", "torchs"), [(FusedAdamW, Adam), (FusedSGD, SGD)])
def test_under_amp_an_overflow_costs_one_step(fused, torchs):
    """fairseq's scaler is for a GPU, and without one it is off; torch's for a CPU stands in."""
    ours, theirs = (torch.nn.Parameter(torch.tensor([1.0, -2.0])) for _ in range(2))
    settings = Namespace(lr=[0.1], adam_beta2=0.999, adam_eps=1e-8, weight_decay=0.0)
    config = Namespace(optimizer=settings, common=Namespace(fp16_init_scale=8, min_loss_scale=0))
    amp, plain = AMPOptimizer(config, [ours], fused(settings, [ours])), torchs([theirs], 0.1)
    amp._grad_scaler = torch.amp.GradScaler("cpu", 8.0)
    for factor in (3.0, torch.inf, 0.1, 5.0):
        amp.zero_grad()
        amp.backward((factor * ours**2).sum())
        amp.clip_grad_norm(1.0)
        amp.step()
        if factor < torch.inf:
            theirs.grad = 2 * factor * theirs.detach()
            torch.nn.utils.clip_grad_norm_(theirs, 1.0)
            plain.step()
    torch.testing.assert_close(ours, theirs)

    amp._grad_scaler, ours.grad = torch.amp.GradScaler("cpu", enabled=False), ours.data / 0
    with pytest.raises(FloatingPointError):
        amp.clip_grad_norm(1.0)


# Losses and stopping


@pytest.mark.parametrize("flags", ["--sentence-avg", "--sentence-avg --forced-prefix 1"])
def test_our_criterion_takes_the_step_of_fairseqs(flags, folder):
    weights = []
    for more in (f"{flags} --criterion cross_entropy", flags, ""):
        stepper = ready_to_step(folder, f"{GRU} --optimizer sgd {more}")
        stepper.train_step([batch(stepper.task)])
        weights.append(stepper.model.decoder.output.bias)
    torch.testing.assert_close(weights[0], weights[1])
    assert not weights[1].allclose(weights[2], atol=1e-4)


@pytest.mark.parametrize("flag", ["", "--sentence-avg"])
def test_sentence_avg_reaches_a_formal_tasks_own_criterion(flag, data):
    stepper = ready_to_step(data("anbn"), f"--task hg_next_symbol --arch hg_encoder_lstm {flag}")
    sample = batch(stepper.task)
    assert stepper.criterion(stepper.model, sample)[1] == (5 if flag else sample["ntokens"])


def test_stop_accuracy_holds_under_a_stock_criterion(folder, tmp_path):
    """The valid rows are learned by heart."""
    flags = f"{GRU} --width 32 --lr 0.03 --max-update 99 --train-subset valid --save-interval 99"
    checkpoint = train(folder, tmp_path, f"{flags} --criterion cross_entropy --stop-accuracy 0.3")
    assert load_checkpoint_to_cpu(str(checkpoint))["task_state"]["stopping"]["reason"] == "learned"
    written = decoded_valid(folder, checkpoint, beam=1)
    right = sum(map(str.__eq__, written, lines(folder / "valid.tgt"))) / len(written)
    *earlier, last = logged(tmp_path / "log", "accuracy")
    assert max(earlier) < 0.3 <= last == right


def decoded_valid(folder, checkpoint, beam):
    generate(folder, checkpoint, f"--gen-subset valid --beam {beam} --max-len-b 30")
    written = hypotheses(checkpoint.parent / "generate-valid.txt")
    return [written[str(row)] for row in range(len(written))]


@pytest.mark.parametrize(
    ("flags", "beam"),
    [("--task hg_translation", 5), ('--eval-bleu-args {"beam":1,"max_len_b":30}', 1)],
)
def test_eval_bleu_is_sacrebleus_score_of_the_decoded_rows(flags, beam, folder, tmp_path):
    flags += " --arch hg_gru --width 16 --lr 0.03 --max-update 18 --eval-bleu"
    written = decoded_valid(folder, train(folder, tmp_path, flags), beam)
    bleu = sacrebleu.corpus_bleu(written, [lines(folder / "valid.tgt")])
    assert 0 < logged(tmp_path / "log", "bleu")[-1] == pytest.approx(bleu.score, abs=0.01)


# Rows and batches


@pytest.mark.parametrize(
    "flags",
    [
        "--max-source-positions 8",
        "--max-target-positions 8",
        "--max-source-positions 8 --truncate-source",
        "--max-source-positions 8 --skip-invalid-size-inputs-valid-test",
    ],
)
def test_a_limit_that_would_cut_or_skip_rows_is_refused(flags, folder):
    side = "src" if "source" in flags else "tgt"
    longer = sum(len(line.split()) + 1 > 8 for line in lines(folder / f"train.{side}"))
    with pytest.raises(InputError, match=f"train has {longer} .* {flags.split()[0]} 8"):
        set_up(folder, f"{GRU} {flags}")[1].load_dataset("train")
    set_up(folder, f"{GRU} {flags.replace('8', '99')}")[1].load_dataset("train")


def test_a_further_shard_is_not_left_out(folder, tmp_path):
    shutil.copytree(folder / "bin", tmp_path / "bin")
    shutil.copy(folder / "bin/train.src-tgt.src.idx", tmp_path / "bin/train1.src-tgt.src.idx")
    with pytest.raises(InputError, match="further shard"):
        set_up(tmp_path, GRU)[1].load_dataset("train", combine=True)


@pytest.mark.parametrize(
    ("flag", "updates"),
    [("--skip-remainder-batch", 4), ("--valid-subset train --validate-interval-updates 2", 6)],
)
def test_an_epoch_has_its_number_of_updates(flag, updates, trained):
    flags = f"{GRU} --batch-size 128 --max-update 99 --max-epoch 2 --ignore-unused-valid-subsets"
    assert trained(f"{flags} {flag}")["optimizer_history"][-1]["num_updates"] == updates


def test_flags_that_change_nothing_say_so(trained, tmp_path):
    idle = (
        "--left-pad-target --load-alignments --num-batch-buckets 2 --grouped-shuffling "
        "--required-batch-size-multiple 4 --required-seq-len-multiple 4 --upsample-primary 2 "
        "--dataset-impl lazy --stop-loss 1 --stop-delta 1 --stop-settled"
    )
    for name, flags in (("idle", idle), ("usual", "")):
        trained(f"{GRU} {flags}", name)
        warned = re.findall(r"(\S+) has no effect", (tmp_path / name / "log").read_text())
        assert set(warned) == set(re.findall(r"--\S+", flags))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--arch hg_gru", "needs an encoder-only model"),
        ("--arch hg_encoder_lstm --forced-prefix 1", "--forced-prefix cannot"),
        ("--arch hg_encoder_lstm --criterion label_smoothed_cross_entropy", "needs --criterion"),
    ],
)
def test_what_does_not_fit_a_formal_task_is_refused(flags, message, data):
    with pytest.raises(InputError, match=message):
        ready_to_step(data("anbn"), f"--task hg_next_symbol {flags}")


# Generation


@pytest.mark.parametrize("left_pad", [True, False])
@pytest.mark.parametrize(
    "arch", ["hg_transformer", "hg_transformer_lm", "hg_gru_additive", "hg_lstm_multiplicative"]
)
def test_alignment_is_the_attention_to_the_sentence_alone(arch, left_pad, folder):
    task, model = build(folder, arch)
    task.dataset("valid").left_pad = left_pad
    generator = ready_to_generate(task, model, beam=2, print_alignment="soft")
    for row, (best, _) in enumerate(task.inference_step(generator, [model], batch(task))):
        source = batch(task, [row])["net_input"]["src_tokens"]
        _, weights = model.attention_maps(source, best["tokens"].roll(1)[None])[-1]
        printed = torch.tensor([list(map(float, line)) for line in best["alignment"]])
        torch.testing.assert_close(printed, weights[0].mean(0)[:, : source.size(1)])


def test_print_alignment_under_the_stock_task_gives_each_word_a_source_word(folder, tmp_path):
    checkpoint = train(folder, tmp_path, "--arch hg_gru_additive --width 16")
    for flags in ("--max-len-b 4", "--score-reference"):
        output = generate(folder, checkpoint, f"--print-alignment {flags}")
        found = dict(re.findall(r"^A-(\d+)\t(.*)$", output.read_text(), re.M))
        for row, source in enumerate(lines(folder / "test.src")):
            links = [tuple(map(int, link.split("-"))) for link in found[str(row)].split()]
            assert [j for _, j in links] == list(range(len(hypotheses(output)[str(row)].split())))
            assert all(0 <= i < len(source.split()) for i, _ in links)


@pytest.mark.parametrize(
    "flag",
    ["print_alignment", "retain_dropout", "print_step", "retain_iter_history", "replace_unk"],
)
def test_what_a_model_cannot_give_is_refused(flag, folder):
    with pytest.raises(InputError, match=f"--{flag.replace('_', '-')} cannot"):
        ready_to_generate(*build(folder, "hg_gru"), **{flag: True})


@pytest.mark.parametrize(
    "flags",
    [
        "--score-reference",
        "--sampling",
        "--nbest 2",
        "--temperature 2",
        "--prefix-size 1",
        "--no-repeat-ngram-size 2",
        "--min-len 9",
        "--constraints",
    ],
)
def test_a_formal_task_refuses_every_kind_of_search(flags, data):
    task, model = build(data("anbn"), "hg_encoder_lstm", "hg_next_symbol")
    asked = options.get_generation_parser().parse_args(flags.split())
    with pytest.raises(InputError, match=f"^{flags.split()[0]} cannot"):
        task.build_generator([model], asked)


def test_a_beam_of_one_still_honours_temperature_and_constraints(folder):
    task, model = build(folder, "hg_gru")
    sample = batch(task, [0])
    generator = ready_to_generate(task, model, temperature=2.0)
    ((best,),) = task.inference_step(generator, [model], sample)
    first = (model(**sample["net_input"])[0][0, 0] / 2).log_softmax(0)[best["tokens"][0]]
    assert best["positional_scores"][0].item() == pytest.approx(first.item(), abs=1e-5)

    word = next(i for i in range(10, 30) if i not in best["tokens"])
    wanted = pack_constraints([[torch.tensor([word])]])
    sample = task.build_dataset_for_inference(sample["net_input"]["src_tokens"], None, wanted)
    sample, generator = sample.collater([0]), ready_to_generate(task, model, constraints="ordered")
    ((best,),) = task.inference_step(generator, [model], sample, constraints=sample["constraints"])
    assert word in best["tokens"]


def test_a_users_plain_model_takes_the_same_flags(trained, folder, tmp_path):
    hiergen.new_model("flagged", tmp_path / "flagged_models")
    import_user_dir(tmp_path / "flagged_models")
    flags = "--optimizer hg_adamw --store-ema --eval-bleu --memory-efficient-fp16 --sentence-avg"
    state = trained(f"{OURS} --arch flagged {flags}")
    assert all(weight.isfinite().all() for weight in state["extra_state"]["ema"].values())
    with pytest.raises(InputError, match="shows no attention"):
        generate(folder, tmp_path / "run/checkpoint_last.pt", "--print-alignment")


@pytest.mark.parametrize(
    "flags",
    [
        "--task hg_translation --arch hg_gru --optimizer hg_adamw --lr 0.1,0.2 --save-dir a:é,b",
        "--arch transformer --optimizer adam --adam-betas (0.9,0.98) --lr-scheduler inverse_sqrt",
    ],
)
def test_the_suites_quick_hydra_composes_as_the_real_one(flags, monkeypatch):
    quick = trainer.parse(["data", *flags.split()])
    monkeypatch.setattr("fairseq.dataclass.utils.compose", hydra.compose)
    assert quick == trainer.parse(["data", *flags.split()])
