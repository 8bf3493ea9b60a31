# The textbook English-Nepali system: a baseline to compare with. The dev set is held out of the corpus.
data:
  source_lang: en
  target_lang: ne
  train: hf:sharad461/ne-en-parallel-208k
  max_length: 50
  max_ratio: null
  drop_untranslated: false
  drop_wrong_script: false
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
  init: xavier
  dropout: 0.1
train:
  max_epochs: 60
  sampler: bucketed
  update_sentences: 256
  update_tokens: 13056  # 256 sentences of 51 tokens, so that the sentences alone set the size
  label_smoothing: 0
  clip_norm: 0
  precision: fp16
  compile: auto
schedule:
  kind: noam
  warmup: 4000
validate:
  every: 1600
  metric: loss
  patience: 5
checkpoint:
  every: 1600
  average: 0
decode:
  beam: 5
  length_penalty: 0
