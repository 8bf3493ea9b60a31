# One file for no GPU, one or several. "auto" starts one process for each GPU or, with none, for each CPU core;
# --num_processes overrides it. Precision comes from the recipe (train.precision), not from here.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
num_processes: auto
num_machines: 1
mixed_precision: "no"
