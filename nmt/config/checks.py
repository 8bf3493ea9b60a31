"""The rules that span several settings."""

from nmt.config import Config, DataSettings, corpus_specs, parse_duration, parse_size
from nmt.runtime.errors import UserError


def check_together(config: Config) -> None:
    """Refuse settings that are each allowed, but do not fit together."""
    data, tokenizer, model, train = config.data, config.tokenizer, config.model, config.train
    parse_size(config.checkpoint.shard_size)
    for key in ("run.max_time", "checkpoint.every_time", "schedule.budget"):
        if (duration := config.flat()[key]) is not None:
            parse_duration(duration, key)
    try:
        "".encode(data.encoding)
    except (LookupError, ValueError) as error:
        raise UserError(f"data.encoding={data.encoding} is not an encoding. Try utf-8, utf-16 or cp1252.") from error
    errors = {
        "data.train is not set. Give a prefix such as corpus/train, a table, or hf:NAME.": data.train is None,
        f"data.source_lang and data.target_lang are both {data.source_lang}. Give each side its own code.": (
            data.source_lang == data.target_lang
        ),
        f"model.width={model.width} must be even and a multiple of model.heads={model.heads}. Change one of them.": (
            model.width % model.heads or model.width % 2
        ),
        "model.tie=all needs one vocabulary. Set tokenizer.shared=true, or model.tie=target.": (
            model.tie == "all" and not tokenizer.shared and not config.run.init_from  # its tokenizers are used
        ),
        "tokenizer.target_model and tokenizer.target_vocab_size need tokenizer.shared=false. Set it, or clear them.": (
            tokenizer.shared and (tokenizer.target_model or tokenizer.target_vocab_size)
        ),
        "train.update_sentences caps bucketed batches only. Clear it, or set train.sampler=bucketed.": (
            train.sampler == "packed" and train.update_sentences
        ),
        "only a dev or test set may have several targets. List each with its source in data.train.": any(
            len(corpus.target or ()) > 1 for corpus in corpus_specs(data.train)
        ),
        "validate.parent is set, so this run fine-tunes a model. Name it, as in run.init_from=hf:NAME or a folder.": (
            config.validate.parent and not config.run.init_from
        ),
        "train.lora_rank fine-tunes a model, and keeps its tokenizers. Name it in run.init_from, or clear the rank.": (
            train.lora_rank and not config.run.init_from
        ),
        "a run has one parent. Set run.init_from or run.transfer_from, not both.": (
            config.run.init_from and config.run.transfer_from
        ),
    }
    for message, broken in errors.items():
        if broken:
            raise UserError(message)
    _check_tags(data)


def _check_tags(data: DataSettings) -> None:
    """A source and its tag must settle which language to write, in training and in scoring alike."""
    asked = {corpus.tag: data.of(corpus).direction[1] for corpus in reversed(corpus_specs(data.train))}
    for role in ("train", "dev", "test"):
        for corpus in corpus_specs(getattr(data, role)):
            language, tag = data.of(corpus).direction[1], f"the tag {corpus.tag}" if corpus.tag else "no tag"
            if corpus.tag not in asked:
                raise UserError(
                    f"data.{role}: {corpus.path} has {tag}, unlike any training corpus. Give it the tag of a training "
                    "corpus."
                )
            if asked[corpus.tag] != language:
                raise UserError(
                    f"data.{role}: {corpus.path} has {tag} and the target {language}, but {tag} already stands for "
                    f"{asked[corpus.tag]}. Give each language its own, as in {{path: {corpus.path}, tag: {language}}}."
                )
