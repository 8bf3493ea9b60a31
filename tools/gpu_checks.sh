#!/usr/bin/env bash
# Every check and figure that needs a GPU:  tools/gpu_checks.sh DATA OUTPUT [--peer NAME=COMMAND ...]
# DATA holds en_hi/, en_ne/ and multi30k_tok/, each with train, dev and test files. Nothing needs a network.
# The race needs pymarian, ctranslate2, eole and sockeye.
#
# The parts come in the order of what they tell, and each ends within nine minutes. One whose result is already in
# OUTPUT is skipped, and a training run goes on from where it stopped, so repeat the command until it exits 0.
# ONLY="tests small" runs those parts alone.
set -uo pipefail
data=$(realpath "$1") output=$(realpath -m "$2")
shift 2
cd "$(dirname "$0")/.."
mkdir -p "$output"
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} WANDB_MODE=offline HF_HUB_OFFLINE=1 data output
failed=0

part() {
    local name=$1
    shift
    [[ -e $output/$name.txt || " ${ONLY:-$name} " != *" $name "* ]] && return
    echo "== $name"
    if timeout --kill-after=15 520 bash -c '"$@"' part "$@" 2>&1 | tee -a "$output/$name.log"; then
        mv "$output/$name.log" "$output/$name.txt"
    else
        failed=1
    fi
}

# train RECIPE CORPUS [key=value ...] succeeds once the run is finished. $SETTINGS can shrink it, for a rehearsal.
train() {
    local recipe=$1 corpus=$data/$2
    shift 2
    python -m nmt train "$recipe" data.train="$corpus/train" data.dev="$corpus/dev" data.test="$corpus/test" \
        train.precision=fp16 log.wandb=off run.max_time=8m run.dir="$output/$recipe" "$@" ${SETTINGS:-} &&
        cat "$output/$recipe/summary.json" && grep -q '"finished": true' "$output/$recipe/summary.json"
}

estimates() {
    for recipe in en_hi en_hi_base en_ne; do
        for step in auto plain; do
            echo "$recipe, train.step=$step"
            python -m nmt estimate "$recipe" data.train="$data/${recipe:0:5}/train" train.precision=fp16 \
                train.step=$step ${SETTINGS:-} || return
        done
    done
}

# Each peer gets 75 seconds, and our training a fifth of that. Entries that have finished are kept, so a part that runs out of time goes on.
race() {
    python tools/race.py "$data/en_hi/train" "$data/en_hi/dev" "$output/race" nmt:0.25 {marian,eole,sockeye}:1.25:0.002 \
        --tokens 4096 --save-every 200 --points 2 --set train.precision=fp16 ${SETTINGS:-}
}
export -f train estimates race

python -c 'import torch; print(torch.cuda.get_device_name())' || exit 1
speed=(python tools/benchmark_training.py "$data/en_hi/train" "$data/en_hi/dev" --updates 150)
part tests python -m pytest -q tests/training/test_gpu.py -m "not real_gpu"
part estimates estimates
part small "${speed[@]}" --tokens 8192 "$@"
part en_hi train en_hi en_hi
part en_hi_classic train en_hi_classic en_hi
part race race
part more_tests python -m pytest -q tests/training/test_gpu.py -m real_gpu
part base "${speed[@]}" --tokens 8192 --size base --trainers nmt,marian "$@"
part capped "${speed[@]}" --tokens 32768 --size base --trainers nmt --repeats 1 --memory-cap 14
part decoding python tools/benchmark_decoding.py "$output/en_hi" "$data/en_hi/test.en" --peers transformers
part en_ne train en_ne en_ne
part en_ne_classic train en_ne_classic en_ne
part en_hi_base train en_hi_base en_hi
part multi30k train multi30k multi30k_tok decode.bleu_tokenize=none
part compiled "${speed[@]}" --tokens 8192 --trainers nmt --repeats 1 train.compile=true
exit $failed
