"""What a target is: how it is encoded, linked to a network's logits, scored and decoded."""
