"""Training samples, made with torch operations on the training device."""
