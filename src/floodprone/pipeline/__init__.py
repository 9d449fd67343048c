"""From a recipe to tasks, with the store and the local runner."""
