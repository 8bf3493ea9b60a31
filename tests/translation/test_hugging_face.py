"""`hf:NAME` as a model. The oracle is transformers' own `generate`, called as each family's manual says."""

import json
from functools import partial

import foreign
import pytest

from nmt.text.languages import matching_codes
from nmt.text.normalize import normalize

pytestmark = pytest.mark.filterwarnings("ignore:Recommended")
SOURCE = "The boy reads the book."
FAMILIES = {
    "marian": (foreign.marian, "", None, {}),
    "multilingual": (partial(foreign.marian, targets=("npi", "hin")), ">>hin<< ", None, {}),
    "nllb": (foreign.nllb, "", "eng_Latn", {"forced_bos_token_id": "hin_Deva"}),
    "m2m100": (foreign.m2m100, "", "en", {"forced_bos_token_id": "__hi__"}),
    "mbart": (partial(foreign.mbart, fifty=False), "", "en_XX", {"decoder_start_token_id": "hi_IN"}),
    "mbart50": (partial(foreign.mbart, fifty=True), "", "en_XX", {"forced_bos_token_id": "hi_IN"}),
}


@pytest.fixture
def translate(nmt, tmp_path):
    def run(model, *options, lines=(SOURCE,), languages=("en", "hi"), expect=0):
        (tmp_path / "in").write_text("".join(f"{line}\n" for line in lines))
        named = ("--source-lang", languages[0], "--target-lang", languages[1]) if languages else ()
        return nmt("translate", f"hf:{model}", "-i", tmp_path / "in", *named, *options, expect=expect)

    return run


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_is_told_its_languages_in_its_own_way(family, translate, tmp_path):
    make, prefix, code, tokens = FAMILIES[family]
    tokenizer, model = foreign.load(folder := make(tmp_path / "model"), **({"src_lang": code} if code else {}))
    start = {name: tokenizer.convert_tokens_to_ids(token) for name, token in tokens.items()}
    limit = 2 * len(tokenizer.tokenize(SOURCE)) + 10 + ("forced_bos_token_id" in start)
    (output,) = model.generate(**tokenizer(prefix + SOURCE, return_tensors="pt"), max_new_tokens=limit, **start)
    expected = normalize(tokenizer.decode(output[1 + ("forced_bos_token_id" in start) :], skip_special_tokens=True))
    assert expected and translate(folder, "--beam", 1).out == f"{expected}\n"
    assert "does not translate into chr" in translate(folder, languages=("en", "chr"), expect=2).err


@pytest.mark.release
def test_a_real_t5_gives_its_own_translations_and_scores(from_hub, translate):
    tokenizer, model = foreign.load(name := from_hub("google-t5/t5-small"))
    lines = ["A man sleeps on a couch.", "Two dogs run through the snow."]
    found = translate(name, "--jsonl", lines=lines, languages=("eng", "de")).out.splitlines()
    for line, record in zip(lines, map(json.loads, found), strict=True):
        inputs = tokenizer(f"translate English to German: {line}", return_tensors="pt")
        output = model.generate(
            **inputs, num_beams=4, max_new_tokens=30, output_scores=True, return_dict_in_generate=True
        )
        assert record["translation"] == tokenizer.decode(output.sequences[0], skip_special_tokens=True)
        assert record["score"] == pytest.approx(output.sequences_scores.item(), abs=1e-4)
    assert "en to de" in translate(name, expect=2).err
    assert "--source-lang" in translate(name, languages=None, expect=2).err


@pytest.mark.slow
def test_sampling_repeats_with_its_seed(translate, tmp_path):
    folder = foreign.marian(tmp_path / "model")
    first, again, other = (translate(folder, "--sampling", 20, "--seed", seed).out for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.slow
def test_code_that_comes_with_a_model_is_not_run(translate, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert "without running code" in translate(folder, expect=2).err and not (tmp_path / "ran").exists()


def test_a_model_that_cannot_be_reached_is_named(translate):
    assert (
        "hf:nobody/nothing is not a folder, and could not be downloaded from the Hub"
        in translate("nobody/nothing", expect=2).err
    )


def test_a_model_of_ours_takes_any_code_for_its_languages_and_no_other_language(translate, trained):
    assert translate(trained, languages=("eng", "hi-IN")).out == "लड़का किताब पढ़ता है।\n"
    assert "translates en to hi only" in translate(trained, languages=("en", "ne"), expect=2).err


@pytest.mark.parametrize(
    ("code", "expected"),
    [("ne", ["npi_Deva"]), ("zh", ["zho_Hans"]), ("zh-TW", ["zho_Hant"]), ("ko", ["kor_Hang"]), ("hi-Latn", [])],
)
def test_an_ordinary_code_finds_nllbs(code, expected):
    assert matching_codes(code, ["npi_Deva", "hin_Deva", "zho_Hans", "zho_Hant", "kor_Hang"]) == expected
