"""Turning a photo of a face into a sketch and back, and recognising through that."""
