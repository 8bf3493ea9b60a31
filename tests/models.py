"""Small random models and batches."""

from functools import cache

import torch

from nmt.checkpoints.folder import SavedModel
from nmt.checkpoints.info import ModelInfo
from nmt.config import DecodeSettings, ModelSettings, TokenizerSettings
from nmt.corpus.demo import demo_corpus
from nmt.data.samplers import BucketedSampler, PackedSampler
from nmt.data.store import Sentences, TokenStore
from nmt.model.transformer import Transformer
from nmt.text.tokenizer import Tokenizer, Tokenizers


def random_model(source_size=50, target_size=50, seed=0, **settings):
    """Biases and norms are random too, so that a mix-up among them shows."""
    shape = {"width": 16, "heads": 2, "feed_forward": 24, "encoder_layers": 2, "decoder_layers": 3, "dropout": 0}
    model = Transformer(ModelSettings(**shape | settings), source_size, target_size).initialize(seed)
    generator = torch.Generator().manual_seed(seed)
    for parameter in model.parameters():
        if parameter.dim() == 1:
            parameter.data += 0.1 * torch.randn(parameter.shape, generator=generator)
    return model.eval()


@cache
def tokenizer(size):
    return Tokenizer.train((text for pair in demo_corpus()["dev"] for text in pair), size, TokenizerSettings())


def random_saved(sizes=(400, 400), source_bos=False, **settings):
    model = random_model(*sizes, **settings)
    info = ModelInfo(model.settings, DecodeSettings(max_length=12), "en", "hi", source_bos, 40)
    return SavedModel(info, Tokenizers(*map(tokenizer, sizes), source_bos), model.state_dict())


def save(saved, folder, shard_size=10**9):
    folder.mkdir()
    saved.write(folder, shard_size)
    return folder


def random_store(lengths):
    """Pairs that fill the given (source, target) numbers of positions."""
    generator, sides = torch.Generator().manual_seed(0), []
    for extra, own in enumerate(torch.tensor(lengths, dtype=torch.int32).T):  # a target is stored with one token more
        tokens = torch.randint(4, 50, (int((own + extra).sum()),), generator=generator, dtype=torch.int32)
        sides.append(Sentences(tokens, (own + extra).cumsum(0) - own - extra, own.contiguous()))
    return TokenStore(*sides)


def sampler_for(store, tokens, seed=1, row_length=None, weights=()):
    """Packed if there is a `row_length`, and otherwise bucketed."""
    if row_length:
        return PackedSampler(store, tokens, seed, weights, row_length=row_length)
    return BucketedSampler(store, tokens, seed, weights)
