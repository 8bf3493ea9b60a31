"""What nmt/runtime/compat.py assumes of other libraries' private names. An upgrade that breaks one fails here."""

import ast

import pytest
import torch
from runs import ROOT

from nmt.evaluation.scores import metrics
from nmt.runtime import compat


@pytest.mark.skipif(not compat.has_onednn_linear(), reason="this torch or processor has no oneDNN")
def test_onednn_computes_a_linear_layer():
    x, weight, bias = torch.randn(5, 8), torch.randn(3, 8), torch.randn(3)
    torch.testing.assert_close(compat.onednn_linear(x, weight, bias), x @ weight.T + bias)


@pytest.mark.parametrize("skip", [0.0, 1.0])
@pytest.mark.slow
def test_a_fused_adam_divides_its_gradient_or_skips_the_step(skip):
    weight = torch.ones(4)
    weight.grad = torch.full((4,), 6.0)
    adam = torch.optim.AdamW([weight], betas=(0.5, 0.5), fused=True)
    compat.fused_adam_step(adam, divisor=torch.tensor(3.0), skip=torch.tensor(skip))
    assert adam.state[weight]["exp_avg"].tolist() == [0 if skip else 1] * 4
    assert weight.equal(torch.ones(4)) == bool(skip) and adam.state[weight]["step"] == 1 - skip


def test_a_grad_scaler_grows_when_its_restored_count_says_so():
    scaler = torch.amp.GradScaler("cpu")
    compat.set_scaler_state(scaler, 8.0, scaler.get_growth_interval() - 1)
    weight = torch.ones(1, requires_grad=True)
    scaler.scale(weight.sum()).backward()
    scaler.step(torch.optim.SGD([weight]))
    scaler.update()
    assert compat.scaler_state(scaler) == (16.0, 0)


def test_after_a_reset_accelerate_takes_another_precision():
    from accelerate import Accelerator

    for precision in ("bf16", "no"):
        assert Accelerator(cpu=True, mixed_precision=precision).mixed_precision == precision
        compat.reset_accelerate()


@pytest.mark.parametrize("name", ["bleu", "chrf"])
def test_the_sum_of_sacrebleus_statistics_gives_its_corpus_score(name):
    metric = metrics("intl")[name]
    found, wanted = ["the cat sat on a mat", "a dog barks"], ["the cat sat on the mat", "the dog barks"]
    total = [sum(column) for column in zip(*compat.sentence_statistics(metric, found, [wanted]), strict=True)]
    assert compat.score_of_statistics(metric, total) == metric.corpus_score(found, [wanted]).score > 0


@pytest.mark.parametrize("tokenize", ["intl", "13a", "char", "zh"])
def test_sacrebleus_tokenizers_can_be_made_to_forget(tokenize):
    bleu = metrics(tokenize)["bleu"]
    bleu.tokenizer("a line")
    assert bleu.tokenizer.__call__.cache_info().currsize
    compat.forget_tokenized_lines(bleu)
    assert not bleu.tokenizer.__call__.cache_info().currsize


def test_a_data_sets_fingerprint_follows_its_content():
    from datasets import Dataset

    first, same, other = (compat.dataset_fingerprint(Dataset.from_dict({"en": [text]})) for text in "aab")
    assert first == same != other


def test_no_other_module_reaches_for_a_private_name():
    allowed = {"_fields", "_exit", "_asdict", "_replace"}  # documented, despite their names
    ourselves = {"self", "cls", "super()"}
    found = [
        f"{file.relative_to(ROOT)}:{node.lineno} {node.attr}"
        for file in ROOT.glob("nmt/**/*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if file.name != "compat.py"
        and isinstance(node, ast.Attribute)
        and node.attr.startswith("_")
        and not (node.attr.endswith("__") or node.attr in allowed or ast.unparse(node.value) in ourselves)
    ]
    assert not found
