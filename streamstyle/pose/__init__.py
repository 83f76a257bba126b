"""Joints, skeletons, virtual cameras, and the cleaning and tracking of people."""
