"""From settings and data to a trained Model. Nothing here knows the estimator."""
