#!/usr/bin/env bash
# Every check and figure that needs a GPU:  tools/gpu_checks.sh DATA OUTPUT [--peer NAME=COMMAND ...]
# DATA holds en_hi/ and multi30k_tok/, each with train, dev and test files. A part whose result is already in OUTPUT is
# skipped, so the same command goes on after a stop. Set ONLY to one part's name to run that alone.
set -uo pipefail
data=$(realpath "$1") output=$(realpath -m "$2")
shift 2
cd "$(dirname "$0")/.."
mkdir -p "$output"
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} WANDB_MODE=offline
failed=0

part() {
    local name=$1
    shift
    [[ -e $output/$name.txt || ${ONLY:-$name} != "$name" ]] && return
    echo "== $name"
    if "$@" 2>&1 | tee "$output/$name.log"; then mv "$output/$name.log" "$output/$name.txt"; else failed=1; fi
}

train() {
    local recipe=$1 corpus=$data/$2
    shift 2
    python -m nmt train "$recipe" data.train="$corpus/train" data.dev="$corpus/dev" data.test="$corpus/test" \
        train.precision=fp16 run.dir="$output/$recipe" "$@" && cat "$output/$recipe/summary.json"
}

python -c 'import torch; print(torch.cuda.get_device_name())' || exit 1
speed=(python tools/benchmark_training.py "$data/en_hi/train" "$data/en_hi/dev" --updates 150)
part tests python -m pytest -q -m gpu
part small "${speed[@]}" --tokens 8192 "$@"
part base "${speed[@]}" --tokens 8192 --size base --trainers nmt,marian "$@"
part capped "${speed[@]}" --tokens 32768 --size base --trainers nmt --repeats 1 --memory-cap 14
part multi30k train multi30k multi30k_tok decode.bleu_tokenize=none
part en_hi train en_hi en_hi
part decoding python tools/benchmark_decoding.py "$output/en_hi" "$data/en_hi/test.en" --peers transformers
part compiled "${speed[@]}" --tokens 8192 --trainers nmt --repeats 1 train.compile=true
exit $failed
