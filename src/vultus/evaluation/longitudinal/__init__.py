"""How genuine scores fall with time: linear mixed models, after Best-Rowden's dissertation, chapter 4."""
