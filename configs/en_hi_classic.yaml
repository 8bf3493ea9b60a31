# The textbook English-Hindi system: a baseline to compare with. The IITB corpus is for non-commercial use.
data:
  source_lang: en
  target_lang: hi
  train: hf:cfilt/iitb-english-hindi
  dev: hf:cfilt/iitb-english-hindi
  test: hf:cfilt/iitb-english-hindi
  dedupe: source
  max_length: 100
  max_ratio: null
  drop_untranslated: false
  drop_wrong_script: false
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
  init: xavier
  dropout: 0.1
train:
  max_epochs: 10
  sampler: bucketed
  update_tokens: 2048
  label_smoothing: 0.1
  clip_norm: 1.0
  precision: fp16
schedule:
  kind: noam
  warmup: 4000
validate:
  every: 4000
  metric: loss
checkpoint:
  every: 4000
  average: 0
decode:
  beam: 4
  length_penalty: 1.0
  max_length: 80
