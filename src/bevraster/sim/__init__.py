"""Draws from a simulator's tensors, with the maps on the device."""
