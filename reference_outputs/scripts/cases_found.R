# The smallest case of each kind of disagreement that the live comparison has found.
