"""Where a model applies: on ground like its samples, or, for the default model, on other ground."""
