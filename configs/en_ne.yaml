# English-Nepali on two T4s. The corpus is small, so dropout is high and R-Drop is on.
# BPCC and FLORES+ are gated: to use them, accept their terms on the Hub and set HF_TOKEN.
data:
  source_lang: en
  target_lang: ne
  train:
    - hf:sharad461/ne-en-parallel-208k
    - {path: "hf:ai4bharat/BPCC:bpcc-seed-latest:npi_Deva", source_column: src, target_column: tgt, optional: true}
    - {path: "hf:ai4bharat/BPCC/nllb_filtered/npi_Deva.tsv", source_column: src, target_column: tgt, optional: true}
  dev:  # without it, a dev set is held out
    - source: hf:openlanguagedata/flores_plus:eng_Latn:dev
      target: hf:openlanguagedata/flores_plus:npi_Deva:dev
      optional: true
  test:
    - {path: "hf:mteb/NTREX", source_column: eng_Latn}
    - source: hf:openlanguagedata/flores_plus:eng_Latn:devtest
      target: hf:openlanguagedata/flores_plus:npi_Deva:devtest
      optional: true
  max_length: 100
  like_dev: 0.7
  on_device: true
tokenizer:
  kind: bpe
  shared: false
  vocab_size: 8000
  target_vocab_size: 8000
  coverage: 1.0
  dropout: 0.1
augment:
  joined: 0.5
  placeholders: 0.2
  unpunctuated: 0.2
  typos: 0.1
model:
  width: 256
  heads: 4
  feed_forward: 1024
  tie: target
  encoder_layers: 6
  decoder_layers: 6
  norm: pre
  activation: gelu
  init: lexical
  dropout: 0.25
  attention_dropout: 0
  activation_dropout: 0
train:
  max_epochs: 100
  update_tokens: 8192  # R-Drop passes each token through the model twice
  rdrop: 2.5
  guided_alignment: 0.3
  half_exchange: true
optimizer:
  kind: muon
  weight_decay: 0.05
schedule:
  kind: constant
  warmup: 1000
  peak: 0.002
  budget: 10h30m  # the run ends at this or at train.max_epochs, whichever comes first
validate:
  every: 4000
  metric: chrf
  tune_length_penalty: true
checkpoint:
  every: 1000
  average: 5
decode:
  beam: 5
  length_penalty: 1.0
