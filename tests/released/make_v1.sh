#!/bin/sh
# How the files in v1/ were made, with the `appusage` of release 0.1.0. They never change.
set -eu
phones=$(dirname "$0")/../../sample_data/phones.csv
work=$(mktemp -d)
days() { awk -F, -v first="2025-03-$1" -v end="2025-03-$2" -v users="$3" \
    'NR > 1 && $1 ~ users && $3 >= first && $3 < end' "$phones"; }

{ echo user,app,time; days 03 06 'ana|ben|chloe'; } > "$work/1.csv"
{ echo user,app,time,plan; days 05 07 'ana|ben|chloe' | sed 's/$/,pro/'; } > "$work/2.csv"
cat > "$work/3.csv" <<'END'
user,app,time,plan
zoë,Maps,2025-03-30T00:30:00Z,free
zoë,Mail,2025-03-30T00:30:00Z,free
zoë,Mail,2025-03-31T09:00:00-05:00,
END
appusage ingest "$work/1.csv" --store store --tz Europe/Paris
appusage ingest "$work/2.csv" --store store --keep plan
appusage ingest "$work/3.csv" --store store
cp -r store "$work/before"
appusage ingest --store store --forget ben --forget-before 2025-03-04
python -c 'import pandas; pandas.read_parquet("store").to_csv("events.csv", index=False)'

# The same store, killed once the forgetting was recorded and before any file was rewritten.
cp -r "$work/before" store-killed
python -P -c '
import os
from appusage_cli import core
from appusage_cli.core.logs.store import changes
changes.settle = lambda *_: os._exit(0)
core.ingest([], "store-killed", forget="ben", forget_before="2025-03-04")'

{ echo user,app,time; days 03 24 'ana|ben'; } > "$work/phones.csv"
{ echo user,app,time; days 24 25 'ana|ben'; } > recent.csv
appusage mine "$work/phones.csv" --tz Europe/Paris --history 300 --out patterns.parquet
appusage mine "$work/phones.csv" --thesis --history 300 --out thesis.parquet
for file in patterns thesis; do
    for method in gfp tfp pp aup-np aup-ap habit rup frecency markov blend; do
        appusage predict $file.parquet --method $method --recent recent.csv --format csv -k 3 \
            --at '2025-03-25 07:00' --at '2025-03-29 21:30' --quiet
    done | awk 'NR == 1 || !/^user,/' > $file-answers.csv
done

# What that release misread: pauses as launches, repeats within a minute, an app column and ids.
appusage ingest exports --store store-misread --app-map apps.csv --tz UTC
appusage ingest --store store-misread --forget 8.0
