"""A pose tracker on a camera, stream or video."""
