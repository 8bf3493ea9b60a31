# A sixteenth of the work of multi30k, for a first real model or for comparing settings on a CPU.
data:
  source_lang: en
  target_lang: de
  # Published scores are from the whole official training set, in which two pairs share a sentence with dev or test.
  train: [{path: "hf:bentrevett/multi30k", keep_overlap: true}]
  dev: hf:bentrevett/multi30k
  test: hf:bentrevett/multi30k
  max_length: 62
tokenizer:
  vocab_size: 8000
  coverage: 1.0
model:
  width: 128
  heads: 4
  feed_forward: 256
  encoder_layers: 4
  decoder_layers: 4
  dropout: 0.1
  attention_dropout: 0
  activation_dropout: 0
train:
  update_tokens: 2048
optimizer:
  weight_decay: 0.01
schedule:
  kind: linear
  warmup: 250
  peak: 0.005
  end: 2200
validate:
  every: 550
  metric: bleu
checkpoint:
  every: 100
decode:
  beam: 5
