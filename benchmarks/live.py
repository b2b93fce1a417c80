"""Print the median seconds of `LivePredictor`'s calls, for the busiest user of a patterns file."""

import json
import random
import sys
from datetime import timedelta
from statistics import median
from time import perf_counter

import pandas as pd

from appusage_cli.core import LivePredictor


def main() -> None:
    rows = pd.read_parquet(patterns := sys.argv[1])
    own = rows[rows.user == rows.groupby("user").launches.sum().idxmax()]
    predictor = LivePredictor(patterns, own.user.iloc[0])
    time, launched, predict = own.mined_until.iloc[0].to_pydatetime(), [], []
    for app in random.Random(0).choices(list(own.app), list(own.launches), k=200):
        time += timedelta(seconds=90)
        start = perf_counter()
        predictor.launched(app, time)
        told = perf_counter()
        predictor.predict(time + timedelta(seconds=30))
        launched.append(told - start)
        predict.append(perf_counter() - told)
    print(json.dumps({"launched": median(launched), "predict": median(predict)}))


if __name__ == "__main__":
    main()
