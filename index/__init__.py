"""Vectors to ranked ids."""
