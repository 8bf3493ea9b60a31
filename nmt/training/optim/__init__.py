"""From gradients to new weights: AdamW, Muon, fp16 loss scaling and the learning-rate schedulers."""
