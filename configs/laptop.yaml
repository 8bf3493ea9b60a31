# A first real model on a CPU, for any pair with 20,000 to 200,000 sentence pairs. Give data.train and the languages.
tokenizer:
  shared: false  # the output layer then covers only the target's tokens, which is faster
  vocab_size: 12000
  target_vocab_size: 8000
data:
  max_length: 126
  like_dev: 0.7
augment:
  joined: 0.5
  placeholders: 0.2
  unpunctuated: 0.2
  typos: 0.1
model:
  width: 192
  heads: 4
  feed_forward: 576
  encoder_layers: 4
  decoder_layers: 3
  tie: target
  activation: gelu
  init: lexical
  dropout: 0.1
  attention_dropout: 0
  activation_dropout: 0
train:
  update_tokens: 3072
  guided_alignment: 0.3
optimizer:
  kind: muon
  weight_decay: 0.1
schedule:
  kind: constant
  warmup: 250
  peak: 0.005
  end: 8000
validate:
  every: 1000
  sample: 500
  tune_length_penalty: true
checkpoint:
  every: 100
decode:
  beam: 5
