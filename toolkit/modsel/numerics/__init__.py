"""Least squares, IRLS, families and subset kernels: arrays in, arrays out."""
