"""Object classes, their priors and their synonyms."""
