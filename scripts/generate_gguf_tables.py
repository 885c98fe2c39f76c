"""Writes the grids of GGUF's IQ block types, from the installed gguf package.

A row of grids.tsv has a type's name, the values that a coordinate can take, and then one digit for each coordinate of
each point, which picks one of those values. Fields are separated by tabs.
"""

from pathlib import Path

from gguf import quants

TABLE = Path(__file__).parent.parent / "crates/ir/src/tensor/blocks/grids.tsv"


def row(name: str) -> str:
    block_type = getattr(quants, name)
    block_type.init_grid()
    levels = block_type.grid_map
    digits = "".join(str(levels.index(coordinate)) for coordinate in block_type.grid.flat)
    return f"{name}\t{' '.join(map(str, levels))}\t{digits}\n"


TABLE.write_text("".join(map(row, ["IQ1_S", "IQ2_XXS", "IQ2_XS", "IQ2_S", "IQ3_XXS", "IQ3_S"])))
