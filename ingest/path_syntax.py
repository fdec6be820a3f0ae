"""How a dependency path is written: `[XXX]:<-nsubj>:founded:<dobj>:[YYY]`."""
