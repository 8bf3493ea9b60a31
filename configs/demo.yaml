# A small model on a synthetic English-Hindi corpus that needs no download. Its score shows that training works, and
# says nothing about translation quality. With data.train set, it is a quick first try on your own files.
data:
  train: "demo:"
  dev: "demo:"
  test: "demo:"
  dev_size: 300
tokenizer:
  vocab_size: 2000
model:
  width: 96
  heads: 4
  feed_forward: 256
  encoder_layers: 2
  decoder_layers: 2
  dropout: 0.05
train:
  max_updates: 800
  update_tokens: 1024
schedule:
  warmup: 100
  peak: 0.004
validate:
  every: 200
checkpoint:
  every: 50
  keep: 4
  average: 4
log:
  every: 50
