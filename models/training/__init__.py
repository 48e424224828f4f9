"""Training backbones on the user's own pictures."""
