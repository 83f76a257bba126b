"""Joints, skeletons, virtual cameras, and the cleaning and following of people."""
