# English-German image captions: a small real task, of a few hours on two CPU cores. Published scores use the
# lower-cased and tokenised files; point data.* at those, and score with --tokenize none.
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
  activation: gelu
  dropout: 0.25
  attention_dropout: 0
  activation_dropout: 0
train:
  update_tokens: 4096
  rdrop: 2.5
optimizer:
  kind: muon
  weight_decay: 0.05
schedule:
  kind: linear
  warmup: 250
  peak: 0.005
  end: 8400
validate:
  every: 1400
  metric: bleu
  tune_length_penalty: true
checkpoint:
  every: 200
decode:
  beam: 5
