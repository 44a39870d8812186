"""What a network is: layers, weights, activations, losses and prediction."""
