# English-Nepali: the classic architecture, trained with Muon and smoothing, and averaged. The dev set is held out.
data:
  source_lang: en
  target_lang: ne
  train: hf:sharad461/ne-en-parallel-208k
  max_length: 50
  on_device: true
tokenizer:
  kind: bpe
  shared: false
  vocab_size: 32000
  target_vocab_size: 16000
  coverage: 1.0
  source_bos: false
model:
  width: 256
  heads: 8
  feed_forward: 1024
  encoder_layers: 6
  decoder_layers: 6
  norm: post
  tie: none
  init: scaled
  dropout: 0.1
train:
  max_epochs: 60
  sampler: auto  # packed on a GPU
  update_tokens: 4096
  label_smoothing: 0.1
  clip_norm: 1.0
optimizer:
  kind: muon
  weight_decay: 0.01
schedule:
  kind: noam
  warmup: 4000
validate:
  every: 4000
  metric: chrf
  tune_length_penalty: true
  patience: 5
checkpoint:
  every: 2000
  average: 5
decode:
  beam: 5
  length_penalty: 1.0
