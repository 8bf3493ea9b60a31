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
  test: null
  dev_size: 300
  test_size: null
  encoding: utf-8
  source_column: null
  target_column: null
  skip_bad_rows: false
  dedupe: pair
  max_length: 100
  max_ratio: 3.0
  drop_untranslated: true
  drop_wrong_script: true
  min_similarity: null
  similarity_model: sentence-transformers/LaBSE
  cleaning: 3
  cache_dir: null
  on_device: false
tokenizer:
  kind: bpe
  shared: true
  vocab_size: 500
  target_vocab_size: null
  coverage: 0.9995
  sample: 500000
  model: null
  target_model: null
  source_bos: false
  dropout: 0.0
augment:
  placeholders: 0.2
  unpunctuated: 0.0
  typos: 0.0
model:
  width: 16
  heads: 2
  feed_forward: 32
  encoder_layers: 1
  decoder_layers: 1
  norm: pre
  activation: relu
  positions: paper
  output_bias: false
  tie: all
  init: scaled
  dropout: 0.05
  attention_dropout: null
  activation_dropout: null
  embedding_dropout: null
train:
  max_updates: null
  max_epochs: 1
  sampler: bucketed
  update_tokens: 512
  update_sentences: null
  micro_tokens: null
  label_smoothing: 0.1
  rdrop: 0.0
  freeze: null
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
  moving_average: 0.9
schedule:
  kind: linear
  warmup: 20
  peak: 0.02
  end: null
  budget: null
validate:
  every: 200
  metric: chrf
  patience: null
  sample: 8
  parent: false
  tune_length_penalty: false
checkpoint:
  every: 200
  every_time: 30m
  keep: 1
  keep_best: 1
  average: 0
  shard_size: 200MB
decode:
  beam: 1
  length_penalty: 1.0
  max_length: 256
  split_sentences: true
  bleu_tokenize: intl
log:
  every: 100
  wandb: 'off'
  project: anuvad-nmt
  artifact: false
