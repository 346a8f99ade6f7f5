"""The Python API: wires the parts together. `huerto` exports its functions, and the CLI calls them."""
