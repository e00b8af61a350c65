"""What a trained model is, and how it scores rows."""
