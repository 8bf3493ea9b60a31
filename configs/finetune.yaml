# Fine-tune a model on your pairs. Give run.init_from, which sets the shape, and data.train and the languages.
data:
  max_length: 126
model:
  dropout: 0.1
  attention_dropout: 0
  activation_dropout: 0
train:
  max_epochs: 5
  update_tokens: 4096
  freeze: embeddings  # most tokens are rare in a small corpus, and embeddings take much of a large model's memory
optimizer:
  eps: 1e-6
schedule:
  kind: linear
  warmup: 100
  peak: 0.0001
  budget: 10h  # the run ends at this or at train.max_epochs, whichever comes first
validate:
  parent: true
  every: 500
  sample: 500
  patience: 5
checkpoint:  # without train.lora_rank, NLLB's are 5 GB each, and Kaggle keeps 20 GB
  every: 500
  keep: 1
  average: 0
