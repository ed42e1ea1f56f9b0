# A loader of small files on a slow disk, for which the training loop waits.
# shellcheck shell=bash disable=SC2034
modules=(torch PIL) disk='200 200 3'
finding=data-loader-wait function=train_epoch advice=shard cost=timer
program=(python3 "$SOURCES/torch_loader.py" "$DATA")
slow=("${program[@]}" files 0.01) fixed=("${program[@]}" shards 0.01)
prepare_case() { "${program[@]}" make 0; }
