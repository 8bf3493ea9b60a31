# English-Hindi: the classic architecture, trained with Muon and averaged. The IITB corpus is for non-commercial use.
data:
  source_lang: en
  target_lang: hi
  train: hf:cfilt/iitb-english-hindi
  dev: hf:cfilt/iitb-english-hindi
  test: hf:cfilt/iitb-english-hindi
  dedupe: source
  max_length: 100
tokenizer:
  kind: bpe
  shared: true
  vocab_size: 28000
  source_bos: true
model:
  width: 256
  heads: 4
  feed_forward: 1024
  encoder_layers: 6
  decoder_layers: 6
  norm: post
  tie: all
  init: scaled
  dropout: 0.1
train:
  max_epochs: 10
  sampler: auto  # packed on a GPU
  update_tokens: 2048
  label_smoothing: 0.1
  clip_norm: 1.0
optimizer:
  kind: muon
  weight_decay: 0.01
schedule:
  kind: noam
  warmup: 4000
validate:
  every: 10000
  metric: chrf
  tune_length_penalty: true
checkpoint:
  every: 5000
  average: 5
decode:
  beam: 4
  length_penalty: 1.0
