"""Recipes: their settings, and how files and flags become one."""
