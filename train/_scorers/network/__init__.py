"""The networks: `training` has their recipe, and `stack` is what it ships."""
