"""R's formula language: terms, contrasts and the frozen design that predicts."""
