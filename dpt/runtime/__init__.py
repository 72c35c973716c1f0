"""Devices, processes, memory and resuming."""
