#!/bin/sh
# Three Slurm jobs, each of which waits for the last: sh experiments/large/submit.sh FOLDER
# Every node must see FOLDER. Add your partition and account. After a failure, submit it again.
set -eu
out=$1
recipe=$(dirname "$0")/recipe.yaml
shard='--shard=$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT'

data=$(sbatch --parsable --array=0-15 --cpus-per-task=8 --mem=16G --time=1:00:00 \
    --wrap "exec dpt generate '$recipe' --out '$out/data' $shard")

# Slurm sends SIGTERM at the time limit, and the run saves. Without exec, the shell would get it.
model=$(sbatch --parsable --dependency="afterok:$data" --gpus-per-node=4 --cpus-per-task=16 \
    --mem=64G --time=4:00:00 \
    --wrap "exec torchrun --standalone --nproc-per-node=4 -m dpt train '$recipe' \
        --data '$out/data' --out '$out/model'")

sbatch --dependency="afterok:$model" --array=0-3 --gpus-per-node=1 --cpus-per-task=8 \
    --mem=16G --time=1:00:00 \
    --wrap "exec dpt eval '$recipe' --model '$out/model' --out '$out/eval' $shard"
