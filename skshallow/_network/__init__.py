"""What a fit learns, its forward and backward pass, and prediction."""
