"""Limits of training and embedding."""

from leakspan.core.limits import Limit

STEPS = Limit(10**7, "training steps")
HIDDEN_UNITS = Limit(2**16, "hidden units")
CLASSES = Limit(10**4, "classes")
SQL_CLASSES = Limit(100, "classes in exported SQL")
PAIRS = Limit(200, "pairs of columns in a scorecard")
FEATURES = Limit(10**5, "features")
WEIGHTS = Limit(5 * 10**7, "weights in a model")
FEATURE_CELLS = Limit(2 * 10**9, "numbers in the encoded table")
ARRAY_BYTES = Limit(16 * 2**30, "bytes in an array of an .npz file")
MODEL_BYTES = Limit(2**30, "bytes in a model's weights")
SENTENCE_FILE_BYTES = Limit(2**30, "bytes in a file of sentences")
IMAGE_BYTES = Limit(256 * 2**20, "bytes in an image file")
