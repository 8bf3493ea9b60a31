# English-Hindi in a few hours on two T4s. The IITB corpus is for non-commercial use.
data:
  source_lang: en
  target_lang: hi
  train: hf:cfilt/iitb-english-hindi
  dev: hf:cfilt/iitb-english-hindi
  test: hf:cfilt/iitb-english-hindi
  dedupe: source
  max_length: 100
  like_dev: 0.7
tokenizer:
  kind: bpe
  shared: true
  vocab_size: 16000
augment:
  joined: 0.5
  placeholders: 0.2
  unpunctuated: 0.2
  typos: 0.1
model:
  width: 256
  heads: 4
  feed_forward: 1024
  tie: all
  encoder_layers: 6
  decoder_layers: 6
  norm: pre
  activation: gelu
  init: lexical
  dropout: 0.1
  attention_dropout: 0
  activation_dropout: 0
train:
  max_epochs: 60
  update_tokens: 16384  # large enough for a second GPU to speed it up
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
  beam: 4
  length_penalty: 1.0
