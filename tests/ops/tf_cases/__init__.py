"""The case table for TensorFlow: one module per family, each with a list CASES."""
