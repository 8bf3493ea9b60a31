run:
  dir: runs/demo
  seed: 1
  max_time: null
  threads: 1
  init_from: null
  transfer_from: null
  resume_from: null
data:
  source_lang: en
  target_lang: hi
  reverse: false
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
  cleaning: 2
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
  dropout: 0.02
augment:
  placeholders: 0.6
  unpunctuated: 0.2
  typos: 0.1
model:
  width: 32
  heads: 2
  feed_forward: 64
  encoder_layers: 2
  decoder_layers: 2
  norm: pre
  activation: relu
  tie: all
  init: scaled
  dropout: 0.05
  attention_dropout: null
  activation_dropout: null
  embedding_dropout: null
train:
  max_updates: 2500
  max_epochs: null
  sampler: bucketed
  update_tokens: 512
  update_sentences: null
  micro_tokens: null
  label_smoothing: 0.1
  rdrop: 0.0
  clip_norm: 1.0
  precision: auto
  step: auto
  cuda_graphs: true
  compile: false
  half_exchange: false
optimizer:
  kind: muon
  beta1: 0.9
  beta2: 0.98
  eps: 1.0e-09
  weight_decay: 0.0
  moving_average: 0.0
schedule:
  kind: linear
  warmup: 100
  peak: 0.012
  end: 2500
  budget: null
validate:
  every: 2500
  metric: chrf
  patience: null
  sample: null
  tune_length_penalty: false
checkpoint:
  every: 2500
  every_time: 30m
  keep: 1
  keep_best: 1
  average: 4
  shard_size: 200MB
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
  artifact: false
