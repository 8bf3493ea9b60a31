# A small, fast model that learns from a teacher's translations. Give data.train, from nmt translate --pairs, and data.dev.
data:
  max_length: 126
augment:
  placeholders: 0.2
  unpunctuated: 0.2
  typos: 0.1
model:
  width: 256
  heads: 4
  feed_forward: 1536
  encoder_layers: 6
  decoder_layers: 2  # a teacher's output is regular enough for a shallow decoder, which translates faster
  activation: gelu
  dropout: 0.05
  attention_dropout: 0
  activation_dropout: 0
train:
  max_epochs: 60
  update_tokens: 16384
  half_exchange: true
optimizer:
  kind: muon
  weight_decay: 0.05
schedule:
  kind: linear
  warmup: 1000
  peak: 0.002
  budget: 10h30m  # the run ends at this or at train.max_epochs, whichever comes first
validate:
  every: 4000
  tune_length_penalty: true
checkpoint:
  every: 1000
