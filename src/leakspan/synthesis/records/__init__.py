"""The trusted base for records and selection: a gate that is private whatever code runs behind it."""
