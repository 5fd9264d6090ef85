"""``select``, which runs the rest of this layer from a full model to averaged conclusions."""
