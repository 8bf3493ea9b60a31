# A W&B sweep:  wandb sweep configs/sweeps/multi30k.yaml  prints the  wandb agent  command that runs its trials.
# Any setting can be a parameter. Each trial gets a folder of its own under run.dir.
project: anuvad-nmt
method: bayes
run_cap: 20
metric:
  name: final/dev_bleu
  goal: maximize
parameters:
  schedule.peak:
    distribution: log_uniform_values
    min: 0.001
    max: 0.01
  model.dropout:
    values: [0.1, 0.2, 0.3]
  train.label_smoothing:
    values: [0.1, 0.2]
command:
  - nmt
  - train
  - multi30k_quick
  - run.dir=runs/sweep
  - data.test=null
  - ${args_no_hyphens}
