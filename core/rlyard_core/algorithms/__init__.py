"""Each algorithm in plain torch: the definition, which every accelerator must equal."""
