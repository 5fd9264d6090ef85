"""Lets ``python -m modsel`` stand for the ``modsel`` command."""

from modsel.cli import main

if __name__ == "__main__":
    main(prog_name="modsel")
