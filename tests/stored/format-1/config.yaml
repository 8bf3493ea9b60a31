run:
  dir: runs/demo
  seed: 1
  max_time: null
  threads: 1
  init_from: null
  resume_from: null
data:
  source_lang: en
  target_lang: hi
  train: 'demo:'
  dev: 'demo:'
  test: 'demo:'
  dev_size: 300
  encoding: utf-8
  source_column: null
  target_column: null
  skip_bad_rows: false
  dedupe: pair
  max_length: 100
  max_ratio: 3.0
  drop_untranslated: true
  drop_wrong_script: true
  cache_dir: null
  on_device: false
tokenizer:
  kind: bpe
  shared: true
  vocab_size: 700
  target_vocab_size: null
  coverage: 0.9995
  sample: 500000
  model: null
  target_model: null
  source_bos: false
model:
  width: 32
  heads: 2
  feed_forward: 64
  encoder_layers: 1
  decoder_layers: 1
  norm: pre
  tie: all
  init: scaled
  dropout: 0.02
  attention_dropout: null
  activation_dropout: null
  embedding_dropout: null
train:
  max_updates: 1500
  max_epochs: null
  sampler: bucketed
  update_tokens: 512
  update_sentences: null
  micro_tokens: null
  label_smoothing: 0.1
  clip_norm: 1.0
  precision: auto
  cuda_graphs: true
  compile: false
  half_exchange: false
optimizer:
  beta1: 0.9
  beta2: 0.98
  eps: 1.0e-09
  weight_decay: 0.0
schedule:
  kind: noam
  warmup: 100
  peak: 0.015
  end: null
validate:
  every: 500
  metric: loss
  patience: null
  sample: null
checkpoint:
  every: 500
  every_time: 30m
  keep: 1
  keep_best: 1
  average: 4
  shard_size: 200KB
decode:
  beam: 4
  length_penalty: 1.0
  max_length: 256
  split_sentences: true
  bleu_tokenize: intl
log:
  every: 500
  wandb: 'off'
  project: anuvad-nmt
