"""The built-in networks, and DP-SGD to train them."""
