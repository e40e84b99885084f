# The defaults: topics, frames and camera models are discovered.
