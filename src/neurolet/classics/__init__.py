"""Three famous networks, rebuilt: NETtalk, ALVINN and Neurogammon."""
