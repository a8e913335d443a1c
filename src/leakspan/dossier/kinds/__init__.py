"""One folder for each kind of release. `interface.py` says what a kind is; `registry.py` lists them."""
