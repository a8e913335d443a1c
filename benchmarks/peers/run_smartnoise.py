"""smartnoise-synth's MST or AIM, on a table of categories and small whole numbers. Prints its CPU time.

The system stops it once the fit has had `cap` CPU seconds.
"""

import signal
import sys
import time

import pandas as pd
from snsynth import Synthesizer

method, real, out = sys.argv[1:4]
epsilon, delta, cap = map(float, sys.argv[4:])
table = pd.read_csv(real)
synthesizer = Synthesizer.create(method, epsilon=epsilon, delta=delta)
started = time.process_time()
signal.setitimer(signal.ITIMER_PROF, cap)
synthesizer.fit(table, categorical_columns=list(table.columns), preprocessor_eps=0.0)
rows = synthesizer.sample(len(table))
signal.setitimer(signal.ITIMER_PROF, 0)
rows.to_csv(out, index=False)
print(time.process_time() - started)
