"""InterpretML's DP-EBM with its defaults. Prints each seed's CPU seconds and test probabilities."""

import json
import sys
import time

import pandas as pd
from interpret.privacy import DPExplainableBoostingClassifier

task = json.loads(sys.argv[1])
train, test = (pd.read_csv(task[part]) for part in ("train", "test"))
labels = train.pop(task["label"]).astype(str) == task["positive"]
types = ["continuous" if name in task["bounds"] else "nominal" for name in train]
runs = []
for seed in range(task["seeds"]):
    model = DPExplainableBoostingClassifier(
        feature_types=types,
        privacy_bounds={name: tuple(pair) for name, pair in task["bounds"].items()},
        epsilon=task["epsilon"],
        delta=task["delta"],
        random_state=seed,
        n_jobs=1,
    )
    started = time.process_time()
    model.fit(train, labels)
    seconds = time.process_time() - started
    runs.append({"seconds": seconds, "shares": model.predict_proba(test[train.columns])[:, 1].tolist()})
print(json.dumps(runs))
