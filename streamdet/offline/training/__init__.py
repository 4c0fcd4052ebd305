"""From a file of records to a model file for `detector.model`."""
