# English-Hindi on Samanantar and IITB, in 16 of a week's 30 hours on two T4s. Both are for non-commercial use.
data:
  source_lang: en
  target_lang: hi
  train:
    - hf:cfilt/iitb-english-hindi  # first, so its translation is kept when both corpora have a source
    - {path: "hf:ai4bharat/samanantar:hi", source_column: src, target_column: tgt}
  dev: hf:cfilt/iitb-english-hindi
  test:
    - hf:cfilt/iitb-english-hindi
    - source: hf:openlanguagedata/flores_plus:eng_Latn:devtest
      target: hf:openlanguagedata/flores_plus:hin_Deva:devtest
      optional: true
  dedupe: source
  max_length: 100
tokenizer:
  kind: bpe
  shared: true
  vocab_size: 32000
augment:
  joined: 0.5
  placeholders: 0.2
  unpunctuated: 0.2
  typos: 0.1
model:
  width: 512
  heads: 8
  feed_forward: 2048
  tie: all
  encoder_layers: 6
  decoder_layers: 6
  norm: pre
  activation: gelu
  init: lexical
  dropout: 0.1
  attention_dropout: 0
  activation_dropout: 0
train:
  max_epochs: 30
  update_tokens: 32768  # large enough for a second GPU to speed it up
  guided_alignment: 0.3
  half_exchange: true
optimizer:
  kind: muon
  weight_decay: 0.05
schedule:
  kind: constant
  warmup: 1000
  peak: 0.0015
  budget: 16h  # the run ends at this or at train.max_epochs, whichever comes first
validate:
  every: 4000
  metric: chrf
  tune_length_penalty: true
checkpoint:
  every: 500
  average: 5
decode:
  beam: 4
  length_penalty: 1.0
